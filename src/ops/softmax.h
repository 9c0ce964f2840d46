#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Softmax> {
  static constexpr std::string_view name = "softmax";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& softmax, auto&& visit) {
    visit("x", softmax.x, Presence::required);
    visit("log", softmax.log, Presence::optional);
    visit("whole_samples", softmax.whole_samples, Presence::optional);
    visit("layout", softmax.layout, Presence::printed);
    visit("dtype", softmax.dtype, Presence::printed);
  }

  static void normalize(Softmax& softmax);
  static std::vector<Operand> operands(const Softmax& softmax, Pass pass);
  static double flops(const Softmax& softmax, Pass pass);
};

}  // namespace anydnn
