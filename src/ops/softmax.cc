#include "ops/softmax.h"

#include "ops/same_shape.h"

namespace anydnn {

void Rules<Softmax>::normalize(Softmax& softmax) { check_shape("x", softmax.x, 2, 5); }

std::vector<Operand> Rules<Softmax>::operands(const Softmax& softmax, Pass pass) {
  return same_shape_operands(softmax, pass, "y");
}

double Rules<Softmax>::flops(const Softmax& softmax, Pass pass) {
  return (pass == Pass::forward ? 5 : 4) * static_cast<double>(softmax.x.elements());
}

}  // namespace anydnn
