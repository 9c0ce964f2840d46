#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Pool> {
  static constexpr std::string_view name = "pool";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& pool, auto&& visit) {
    visit("x", pool.x, Presence::required);
    visit("kind", pool.kind, Presence::printed);
    visit("window", pool.window, Presence::required);
    visit("stride", pool.stride, Presence::optional);
    visit("pad", pool.padding, Presence::optional);
    visit("layout", pool.layout, Presence::printed);
    visit("dtype", pool.dtype, Presence::printed);
  }

  static void normalize(Pool& pool);
  static std::vector<Operand> operands(const Pool& pool, Pass pass);
  static double flops(const Pool& pool, Pass pass);

  static Dims y_dims(const Pool& pool);
};

}  // namespace anydnn
