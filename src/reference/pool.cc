#include "reference/reference.h"

namespace anydnn::reference {

void evaluate(const Pool&, Pass, Evaluation&) {}

}  // namespace anydnn::reference
