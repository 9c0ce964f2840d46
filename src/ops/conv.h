#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Conv> {
  static constexpr std::string_view name = "conv";
  static constexpr std::array passes = {Pass::forward, Pass::inference, Pass::backward_data,
                                        Pass::backward_filter, Pass::backward_bias};

  static void fields(auto& conv, auto&& visit) {
    visit("x", conv.x, Presence::required);
    visit("w", conv.w, Presence::required);
    visit("stride", conv.stride, Presence::optional);
    visit("pad", conv.padding, Presence::optional);
    visit("pad_after", conv.padding_after, Presence::optional);
    visit("dilation", conv.dilation, Presence::optional);
    visit("groups", conv.groups, Presence::optional);
    visit("mode", conv.mode, Presence::optional);
    visit("transposed", conv.transposed, Presence::optional);
    visit("output_pad", conv.output_padding, Presence::optional);
    visit("add", conv.add, Presence::optional);
    visit("activation", conv.activation, Presence::optional);
    visit("coefficient", conv.coefficient, Presence::optional);
    visit("layout", conv.layout, Presence::printed);
    visit("dtype", conv.dtype, Presence::printed);
  }

  // In normal form, padding_after is empty unless it differs from padding.
  static void normalize(Conv& conv);
  static void check_pass(const Conv& conv, Pass pass);
  static std::vector<Operand> operands(const Conv& conv, Pass pass);
  static double flops(const Conv& conv, Pass pass);

  static Dims y_dims(const Conv& conv);
};

}  // namespace anydnn
