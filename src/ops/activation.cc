#include "ops/activation.h"

#include <cmath>

#include "core/errors.h"
#include "ops/operand.h"

namespace anydnn {
namespace {

std::optional<double> default_coefficient(ActivationKind kind) {
  if (kind == ActivationKind::clipped_relu) return 6;
  if (kind == ActivationKind::elu || kind == ActivationKind::swish) return 1;
  if (kind == ActivationKind::leaky_relu) return 0.01;
  return {};
}

}  // namespace

void normalize_coefficient(ActivationKind kind, std::optional<double>& coefficient) {
  if (!coefficient) {
    coefficient = default_coefficient(kind);
    return;
  }
  if (!default_coefficient(kind))
    reject("coefficient is {}, but {} has none.", *coefficient, to_string(kind));
  const bool may_be_negative = kind == ActivationKind::swish || kind == ActivationKind::leaky_relu;
  if (!std::isfinite(*coefficient) || (*coefficient < 0 && !may_be_negative)) {
    reject("coefficient is {}, but for {} must be finite{}.", *coefficient, to_string(kind),
           may_be_negative ? "" : " and at least 0");
  }
}

void Rules<Activation>::normalize(Activation& activation) {
  check_shape("x", activation.x, 1, Dims::max_rank);
  normalize_coefficient(activation.kind, activation.coefficient);
}

std::vector<Operand> Rules<Activation>::operands(const Activation& activation, Pass pass) {
  const Operands tensor{activation.dtype, activation.layout};
  Operand x = tensor("x", activation.x), y = tensor("y", activation.x);
  if (pass == Pass::forward) return {x, tensor("y", activation.x, Access::blend, "x")};
  (gradient_takes_output(activation.kind) ? x : y).optional = true;
  return {x, y, tensor("dy", activation.x), tensor("dx", activation.x, Access::blend, "dy")};
}

double Rules<Activation>::flops(const Activation& activation, Pass /*pass*/) {
  return static_cast<double>(activation.x.elements());
}

}  // namespace anydnn
