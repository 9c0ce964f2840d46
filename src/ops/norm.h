#pragma once

#include <array>

#include "core/errors.h"
#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Norm> {
  static constexpr std::string_view name = "norm";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& norm, auto&& visit) { visit("x", norm.x, Presence::required); }

  static void normalize(Norm&) { fail(ErrorCode::not_supported, "not implemented."); }
  static std::vector<Operand> operands(const Norm&, Pass) { return {}; }
  static double flops(const Norm&, Pass) { return 0; }
};

}  // namespace anydnn
