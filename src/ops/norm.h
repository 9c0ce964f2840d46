#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Norm> {
  static constexpr std::string_view name = "norm";
  static constexpr std::array passes = {Pass::forward, Pass::inference, Pass::backward};

  static void fields(auto& norm, auto&& visit) {
    visit("x", norm.x, Presence::required);
    visit("ops", norm.ops, Presence::printed);
    visit("activation", norm.activation, Presence::optional);
    visit("epsilon", norm.epsilon, Presence::optional);
    visit("layout", norm.layout, Presence::printed);
    visit("dtype", norm.dtype, Presence::printed);
  }

  static void normalize(Norm& norm);
  static std::vector<Operand> operands(const Norm& norm, Pass pass);
  static double flops(const Norm& norm, Pass pass);
};

inline ActivationKind fused_activation(const Norm& norm) {
  return norm.ops == NormOps::norm ? ActivationKind::identity : norm.activation;
}

}  // namespace anydnn
