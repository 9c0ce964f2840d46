#include "ops/softmax.h"

namespace anydnn {

void Rules<Softmax>::normalize(Softmax& softmax) { check_shape("x", softmax.x, 2, 5); }

std::vector<Operand> Rules<Softmax>::operands(const Softmax& softmax, Pass pass) {
  const auto input = [&](std::string_view operand) {
    return Operand{.name = operand, .dims = softmax.x, .dtype = softmax.dtype, .layout = softmax.layout};
  };
  const auto output = [&](std::string_view operand, std::string_view may_replace) {
    Operand result = input(operand);
    result.access = Access::blend;
    result.may_replace = may_replace;
    return result;
  };
  if (pass == Pass::forward) return {input("x"), output("y", "x")};
  return {input("y"), input("dy"), output("dx", "dy")};
}

double Rules<Softmax>::flops(const Softmax& softmax, Pass pass) {
  return (pass == Pass::forward ? 5 : 4) * static_cast<double>(softmax.x.elements());
}

}  // namespace anydnn
