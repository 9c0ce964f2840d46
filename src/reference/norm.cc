#include "reference/reference.h"

namespace anydnn::reference {

void evaluate(const Norm&, Pass, Evaluation&) {}

}  // namespace anydnn::reference
