#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Matmul> {
  static constexpr std::string_view name = "matmul";
  static constexpr std::array passes = {Pass::forward};

  static void fields(auto& matmul, auto&& visit) {
    visit("a", matmul.a, Presence::required);
    visit("b", matmul.b, Presence::required);
    visit("dtype", matmul.dtype, Presence::printed);
  }

  static void normalize(Matmul& matmul);
  static std::vector<Operand> operands(const Matmul& matmul, Pass pass);
  static double flops(const Matmul& matmul, Pass pass);
};

}  // namespace anydnn
