#include "ops/activation.h"

namespace anydnn {

void Rules<Activation>::normalize(Activation& activation) {
  check_shape("x", activation.x, 1, Dims::max_rank);
}

std::vector<Operand> Rules<Activation>::operands(const Activation& activation, Pass pass) {
  const auto input = [&](std::string_view operand) {
    return Operand{
        .name = operand, .dims = activation.x, .dtype = activation.dtype, .layout = activation.layout};
  };
  const auto output = [&](std::string_view operand, std::string_view may_replace) {
    Operand result = input(operand);
    result.access = Access::blend;
    result.may_replace = may_replace;
    return result;
  };
  if (pass == Pass::forward) return {input("x"), output("y", "x")};
  return {input("x"), input("dy"), output("dx", "dy")};
}

double Rules<Activation>::flops(const Activation& activation, Pass /*pass*/) {
  return static_cast<double>(activation.x.elements());
}

}  // namespace anydnn
