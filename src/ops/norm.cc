#include "ops/norm.h"

#include <cmath>

#include "core/errors.h"

namespace anydnn {

void Rules<Norm>::normalize(Norm& norm) {
  check_shape("x", norm.x, 2, 5);
  if (!std::isfinite(norm.epsilon) || norm.epsilon < 0) {
    reject("epsilon is {}, but must be finite and at least 0.", norm.epsilon);
  }
  if (norm.ops == NormOps::norm) norm.activation = Norm().activation;
}

std::vector<Operand> Rules<Norm>::operands(const Norm& norm, Pass pass) {
  const auto tensor = [&](std::string_view operand, const Dims& dims, Access access = Access::read,
                          std::string_view may_replace = {}) {
    return Operand{.name = operand,
                   .dims = dims,
                   .dtype = norm.dtype,
                   .layout = norm.layout,
                   .access = access,
                   .may_replace = may_replace};
  };
  const Dims channels{norm.x[1]};
  const Dims added = norm.ops == NormOps::norm_add_activation ? norm.x : Dims();
  const auto statistic = [&](std::string_view operand, Access access, std::string_view partner) {
    Operand result = tensor(operand, channels, access);
    result.optional = true;
    result.needs = partner;
    return result;
  };

  const Operand x = tensor("x", norm.x), z = tensor("z", added), y = tensor("y", norm.x, Access::blend, "x");
  const Operand scale = tensor("scale", channels), bias = tensor("bias", channels);
  switch (pass) {
    case Pass::inference:
      return {x, z, scale, bias, tensor("mean", channels), tensor("variance", channels), y};
    case Pass::backward:
      return {x,
              tensor("y", added),
              tensor("dy", norm.x),
              scale,
              bias,
              tensor("saved_mean", channels),
              tensor("saved_inv_std", channels),
              tensor("dx", norm.x, Access::blend, "dy"),
              tensor("dz", added, Access::write),
              tensor("dscale", channels, Access::write),
              tensor("dbias", channels, Access::write)};
    default:
      return {x,
              z,
              scale,
              bias,
              y,
              statistic("running_mean", Access::update, "running_variance"),
              statistic("running_variance", Access::update, "running_mean"),
              statistic("saved_mean", Access::write, "saved_inv_std"),
              statistic("saved_inv_std", Access::write, "saved_mean")};
  }
}

double Rules<Norm>::flops(const Norm& norm, Pass pass) {
  const int per_element = pass == Pass::inference ? 3 : pass == Pass::forward ? 7 : 9;
  return per_element * static_cast<double>(norm.x.elements());
}

}  // namespace anydnn
