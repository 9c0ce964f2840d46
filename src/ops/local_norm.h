#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<LocalNorm> {
  static constexpr std::string_view name = "local_norm";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& norm, auto&& visit) {
    visit("x", norm.x, Presence::required);
    visit("kind", norm.kind, Presence::printed);
    visit("window", norm.window, Presence::printed);
    visit("strength", norm.strength, Presence::optional);
    visit("power", norm.power, Presence::optional);
    visit("offset", norm.offset, Presence::optional);
    visit("layout", norm.layout, Presence::printed);
    visit("dtype", norm.dtype, Presence::printed);
  }

  static void normalize(LocalNorm& norm);
  static std::vector<Operand> operands(const LocalNorm& norm, Pass pass);
  static double flops(const LocalNorm& norm, Pass pass);

  // The elements of a window.
  static int64_t volume(const LocalNorm& norm);
};

}  // namespace anydnn
