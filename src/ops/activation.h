#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Activation> {
  static constexpr std::string_view name = "activation";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& activation, auto&& visit) {
    visit("x", activation.x, Presence::required);
    visit("kind", activation.kind, Presence::printed);
    visit("layout", activation.layout, Presence::printed);
    visit("dtype", activation.dtype, Presence::printed);
  }

  static void normalize(Activation& activation);
  static std::vector<Operand> operands(const Activation& activation, Pass pass);
  static double flops(const Activation& activation, Pass pass);
};

}  // namespace anydnn
