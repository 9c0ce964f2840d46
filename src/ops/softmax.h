#pragma once

#include <array>

#include "core/errors.h"
#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Softmax> {
  static constexpr std::string_view name = "softmax";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& softmax, auto&& visit) { visit("x", softmax.x, Presence::required); }

  static void normalize(Softmax&) { fail(ErrorCode::not_supported, "not implemented."); }
  static std::vector<Operand> operands(const Softmax&, Pass) { return {}; }
  static double flops(const Softmax&, Pass) { return 0; }
};

}  // namespace anydnn
