#include "ops/softmax.h"

#include "ops/operand.h"

namespace anydnn {

void Rules<Softmax>::normalize(Softmax& softmax) { check_shape("x", softmax.x, 2, 5); }

std::vector<Operand> Rules<Softmax>::operands(const Softmax& softmax, Pass pass) {
  const Operands tensor{softmax.dtype, softmax.layout};
  if (pass == Pass::forward) return {tensor("x", softmax.x), tensor("y", softmax.x, Access::blend, "x")};
  return {tensor("y", softmax.x), tensor("dy", softmax.x), tensor("dx", softmax.x, Access::blend, "dy")};
}

double Rules<Softmax>::flops(const Softmax& softmax, Pass pass) {
  return (pass == Pass::forward ? 5 : 4) * static_cast<double>(softmax.x.elements());
}

}  // namespace anydnn
