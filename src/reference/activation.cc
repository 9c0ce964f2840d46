#include "reference/reference.h"

namespace anydnn::reference {

void evaluate(const Activation&, Pass, Evaluation&) {}

}  // namespace anydnn::reference
