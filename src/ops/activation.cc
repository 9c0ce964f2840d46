#include "ops/activation.h"

#include "ops/same_shape.h"

namespace anydnn {

void Rules<Activation>::normalize(Activation& activation) {
  check_shape("x", activation.x, 1, Dims::max_rank);
}

std::vector<Operand> Rules<Activation>::operands(const Activation& activation, Pass pass) {
  return same_shape_operands(activation, pass, "x");
}

double Rules<Activation>::flops(const Activation& activation, Pass /*pass*/) {
  return static_cast<double>(activation.x.elements());
}

}  // namespace anydnn
