#pragma once

#include <array>
#include <span>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Ctc> {
  static constexpr std::string_view name = "ctc";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& ctc, auto&& visit) {
    visit("x", ctc.x, Presence::required);
    visit("labels", ctc.labels, Presence::required);
    visit("blank", ctc.blank, Presence::optional);
    visit("probabilities", ctc.probabilities, Presence::optional);
    visit("zero_infinity", ctc.zero_infinity, Presence::optional);
    visit("dtype", ctc.dtype, Presence::printed);
  }

  static void normalize(Ctc& ctc);
  static std::vector<Operand> operands(const Ctc& ctc, Pass pass);
  static double flops(const Ctc& ctc, Pass pass);
  static void check_values(const Ctc& ctc, Pass pass, std::span<const Tensor> tensors);
};

}  // namespace anydnn
