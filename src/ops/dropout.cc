#include "ops/dropout.h"

#include "core/errors.h"
#include "ops/operand.h"

namespace anydnn {

void Rules<Dropout>::normalize(Dropout& dropout) {
  check_shape("x", dropout.x, 1, Dims::max_rank);
  if (!(dropout.probability >= 0 && dropout.probability <= 1))
    reject("probability is {}, but must be from 0 to 1.", dropout.probability);
}

std::vector<Operand> Rules<Dropout>::operands(const Dropout& dropout, Pass pass) {
  const Operands tensor{dropout.dtype, dropout.layout};
  const Dims mask{mask_words(dropout.x)};
  if (pass == Pass::forward)
    return {tensor("x", dropout.x), tensor("y", dropout.x, Access::blend, "x"),
            integers("mask", mask, Access::write)};
  return {tensor("dy", dropout.x), tensor("dx", dropout.x, Access::blend, "dy"), integers("mask", mask)};
}

double Rules<Dropout>::flops(const Dropout& dropout, Pass /*pass*/) {
  return static_cast<double>(dropout.x.elements());
}

}  // namespace anydnn
