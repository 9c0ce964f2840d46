#include "reference/reference.h"

namespace anydnn::reference {

void evaluate(const Softmax&, Pass, Evaluation&) {}

}  // namespace anydnn::reference
