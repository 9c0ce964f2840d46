#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Dropout> {
  static constexpr std::string_view name = "dropout";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& dropout, auto&& visit) {
    visit("x", dropout.x, Presence::required);
    visit("probability", dropout.probability, Presence::printed);
    visit("layout", dropout.layout, Presence::printed);
    visit("dtype", dropout.dtype, Presence::printed);
  }

  static void normalize(Dropout& dropout);
  static std::vector<Operand> operands(const Dropout& dropout, Pass pass);
  static double flops(const Dropout& dropout, Pass pass);
};

}  // namespace anydnn
