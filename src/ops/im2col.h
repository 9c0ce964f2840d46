#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Im2col> {
  static constexpr std::string_view name = "im2col";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& im2col, auto&& visit) {
    visit("x", im2col.x, Presence::required);
    visit("window", im2col.window, Presence::required);
    visit("stride", im2col.stride, Presence::optional);
    visit("pad", im2col.padding, Presence::optional);
    visit("dilation", im2col.dilation, Presence::optional);
    visit("layout", im2col.layout, Presence::printed);
    visit("dtype", im2col.dtype, Presence::printed);
  }

  static void normalize(Im2col& im2col);
  static std::vector<Operand> operands(const Im2col& im2col, Pass pass);
  static double flops(const Im2col& im2col, Pass pass);

  // Of the windows, along each spatial axis.
  static Dims positions(const Im2col& im2col);
};

}  // namespace anydnn
