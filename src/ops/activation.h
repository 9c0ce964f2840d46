#pragma once

#include <array>
#include <optional>

#include "math/nonlinearity.h"
#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Activation> {
  static constexpr std::string_view name = "activation";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& activation, auto&& visit) {
    visit("x", activation.x, Presence::required);
    visit("kind", activation.kind, Presence::printed);
    visit("coefficient", activation.coefficient, Presence::optional);
    visit("layout", activation.layout, Presence::printed);
    visit("dtype", activation.dtype, Presence::printed);
  }

  static void normalize(Activation& activation);
  static std::vector<Operand> operands(const Activation& activation, Pass pass);
  static double flops(const Activation& activation, Pass pass);
};

// Refuses a coefficient that the kind cannot take, and supplies the default.
void normalize_coefficient(ActivationKind kind, std::optional<double>& coefficient);

inline Nonlinearity nonlinearity_of(const Activation& activation) {
  return {activation.kind, activation.coefficient.value_or(0)};
}

}  // namespace anydnn
