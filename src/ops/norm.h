#pragma once

#include <array>
#include <span>

#include "core/axes.h"
#include "math/nonlinearity.h"
#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Norm> {
  static constexpr std::string_view name = "norm";
  static constexpr std::array passes = {Pass::forward,      Pass::backward, Pass::inference,
                                        Pass::statistics,   Pass::merge,    Pass::backward_parameters,
                                        Pass::backward_data};

  static void fields(auto& norm, auto&& visit) {
    visit("x", norm.x, Presence::required);
    visit("kind", norm.kind, Presence::optional);
    visit("groups", norm.groups, Presence::optional);
    visit("axes", norm.axes, Presence::optional);
    visit("ops", norm.ops, Presence::printed);
    visit("activation", norm.activation, Presence::optional);
    visit("coefficient", norm.coefficient, Presence::optional);
    visit("epsilon", norm.epsilon, Presence::optional);
    visit("mask", norm.mask, Presence::optional);
    visit("ragged", norm.ragged, Presence::optional);
    visit("frozen", norm.frozen, Presence::optional);
    visit("parts", norm.parts, Presence::optional);
    visit("layout", norm.layout, Presence::printed);
    visit("dtype", norm.dtype, Presence::printed);
  }

  static std::span<const Pass> passes_of(const Norm& norm);
  static void normalize(Norm& norm);
  static std::vector<Operand> operands(const Norm& norm, Pass pass);
  static void check_values(const Norm& norm, Pass pass, std::span<const Tensor> tensors);
  static double flops(const Norm& norm, Pass pass);
};

inline constexpr int64_t most_channels_in_group = 8192;

inline Nonlinearity fused_activation(const Norm& norm) {
  return norm.ops == NormOps::norm ? Nonlinearity()
                                   : Nonlinearity{norm.activation, norm.coefficient.value_or(0)};
}

inline bool adds(const Norm& norm) { return norm.ops == NormOps::norm_add_activation; }

// Every kind in one form. With groups, axis 1 of x is split into the groups and their channels.
struct NormShape {
  explicit NormShape(const Norm& norm);

  Dims x;
  bool has_groups;
  Axes statistics, parameters;  // those along which they vary
};

}  // namespace anydnn
