#pragma once

#include <array>

#include "core/errors.h"
#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Activation> {
  static constexpr std::string_view name = "activation";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& activation, auto&& visit) { visit("x", activation.x, Presence::required); }

  static void normalize(Activation&) { fail(ErrorCode::not_supported, "not implemented."); }
  static std::vector<Operand> operands(const Activation&, Pass) { return {}; }
  static double flops(const Activation&, Pass) { return 0; }
};

}  // namespace anydnn
