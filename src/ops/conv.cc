#include "ops/conv.h"

#include "core/errors.h"
#include "core/footprint.h"
#include "core/integers.h"
#include "ops/problem.h"

namespace anydnn {
namespace {

void check_channels(const Conv& conv) {
  const int64_t channels = conv.x[1];
  if (conv.groups < 1) reject("groups is {}, but must be at least 1.", conv.groups);
  if (channels % conv.groups != 0 || conv.w[0] % conv.groups != 0) {
    reject("groups={} must divide both the {} channels of x {} and the {} filters of w {}.", conv.groups,
           channels, conv.x, conv.w[0], conv.w);
  }
  if (conv.w[1] != channels / conv.groups) {
    Dims right = conv.w;
    right[1] = channels / conv.groups;
    reject(
        "x {} has {} channels, but w {} with groups={} expects {}. w is read as [output channels, input "
        "channels / groups, spatial...]; here that would be {}.",
        conv.x, channels, conv.w, conv.groups, conv.w[1] * conv.groups, right);
  }
}

}  // namespace

void Rules<Conv>::normalize(Conv& conv) {
  check_shape("x", conv.x, 3, 5);
  check_shape("w", conv.w, conv.x.rank(), conv.x.rank());
  for (const int64_t size : conv.w) {
    if (size == 0) reject("w {} is empty, but each of its dimensions must be at least 1.", conv.w);
  }
  check_channels(conv);

  const int axes = conv.x.rank() - 2;
  normalize_per_axis("stride", conv.stride, axes, 1);
  normalize_per_axis("padding", conv.padding, axes, 0);
  normalize_per_axis("dilation", conv.dilation, axes, 1);
  for (int axis = 0; axis < axes; ++axis) {
    if (conv.w[axis + 2] - 1 > (max_step - 1) / conv.dilation[axis]) {
      reject("w {} with dilation {} spans more than 2^31 - 1 on axis {}.", conv.w, conv.dilation, axis + 2);
    }
  }
  check_dims("y", y_dims(conv));
}

Dims Rules<Conv>::y_dims(const Conv& conv) {
  Dims y{conv.x[0], conv.w[0]};
  for (int axis = 0; axis + 2 < conv.x.rank(); ++axis) {
    const int64_t span = (conv.w[axis + 2] - 1) * conv.dilation[axis] + 1;
    y.push_back(window_positions(conv.x, axis + 2, span, conv.stride[axis], conv.padding[axis]));
  }
  return y;
}

std::vector<Operand> Rules<Conv>::operands(const Conv& conv, Pass pass) {
  const auto tensor = [&](std::string_view operand, const Dims& dims, Access access = Access::read) {
    return Operand{
        .name = operand, .dims = dims, .dtype = conv.dtype, .layout = conv.layout, .access = access};
  };
  const Dims y = y_dims(conv);
  switch (pass) {
    case Pass::backward_data:
      return {tensor("dy", y), tensor("w", conv.w), tensor("dx", conv.x, Access::blend)};
    case Pass::backward_filter:
      return {tensor("x", conv.x), tensor("dy", y), tensor("dw", conv.w, Access::blend)};
    case Pass::backward_bias:
      return {tensor("dy", y), tensor("dbias", {conv.w[0]}, Access::blend)};
    default:
      Operand bias = tensor("bias", {conv.w[0]});
      bias.optional = true;
      return {tensor("x", conv.x),
              tensor("w", conv.w, pass == Pass::inference ? Access::prepared : Access::read), bias,
              tensor("y", y, Access::blend)};
  }
}

double Rules<Conv>::flops(const Conv& conv, Pass pass) {
  const auto outputs = static_cast<double>(y_dims(conv).elements());
  const int64_t products_each = conv.w.elements() / conv.w[0];
  return pass == Pass::backward_bias ? outputs : 2 * outputs * static_cast<double>(products_each);
}

Dims output_dims(const Conv& conv) {
  return Rules<Conv>::y_dims(std::get<Conv>(normalized({conv}).operation));
}

}  // namespace anydnn
