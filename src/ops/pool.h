#pragma once

#include <array>

#include "core/errors.h"
#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Pool> {
  static constexpr std::string_view name = "pool";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& pool, auto&& visit) { visit("x", pool.x, Presence::required); }

  static void normalize(Pool&) { fail(ErrorCode::not_supported, "not implemented."); }
  static std::vector<Operand> operands(const Pool&, Pass) { return {}; }
  static double flops(const Pool&, Pass) { return 0; }
};

}  // namespace anydnn
