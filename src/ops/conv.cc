#include "ops/conv.h"

#include <algorithm>

#include "core/errors.h"
#include "core/footprint.h"
#include "core/integers.h"
#include "ops/activation.h"
#include "ops/problem.h"

namespace anydnn {
namespace {

void check_channels(const Conv& conv) {
  const int64_t channels = conv.x[1];
  if (conv.groups < 1) reject("groups is {}, but must be at least 1.", conv.groups);
  if (conv.transposed) {
    if (conv.w[0] != channels) {
      reject(
          "x {} has {} channels, but w {} expects {}. A transposed convolution reads w as [input channels, "
          "output channels / groups, spatial...].",
          conv.x, channels, conv.w, conv.w[0]);
    }
    if (channels % conv.groups != 0)
      reject("groups={} must divide the {} channels of x {}.", conv.groups, channels, conv.x);
    return;
  }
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

void check_output_padding(const Conv& conv, int axis) {
  const int64_t extra = conv.output_padding[axis];
  if (extra > 0 && !conv.transposed)
    reject("output_padding is {}, but only a transposed convolution has any.", conv.output_padding);
  if (extra >= std::max(conv.stride[axis], conv.dilation[axis])) {
    reject("output_padding {} must be less than the stride {} or the dilation {} on each axis.",
           conv.output_padding, conv.stride, conv.dilation);
  }
}

int64_t y_size(const Conv& conv, int axis) {
  const int64_t span = (conv.w[axis + 2] - 1) * conv.dilation[axis] + 1, stride = conv.stride[axis];
  const int64_t before = conv.padding[axis],
                after = conv.padding_after.empty() ? before : conv.padding_after[axis];
  if (!conv.transposed) return window_positions(conv.x, axis + 2, span, stride, before, after);

  const int64_t size = conv.x[axis + 2];
  if (size == 0)
    reject("x {} is empty on axis {}, where a transposed convolution needs at least 1.", conv.x, axis + 2);
  if (size - 1 > max_elements / stride)
    reject("x {} with stride {} gives a y of more than 2^48 elements.", conv.x, conv.stride);
  const int64_t whole = (size - 1) * stride + span + conv.output_padding[axis];
  if (whole <= before + after) {
    reject("on axis {} the padding takes {} from y, which has only {} there.", axis + 2, before + after,
           whole);
  }
  return whole - before - after;
}

}  // namespace

void Rules<Conv>::normalize(Conv& conv) {
  normalize_coefficient(conv.activation, conv.coefficient);
  check_shape("x", conv.x, 3, 5);
  check_shape("w", conv.w, conv.x.rank(), conv.x.rank());
  for (const int64_t size : conv.w) {
    if (size == 0) reject("w {} is empty, but each of its dimensions must be at least 1.", conv.w);
  }
  check_channels(conv);

  const int axes = conv.x.rank() - 2;
  normalize_per_axis("stride", conv.stride, axes, 1);
  normalize_per_axis("padding", conv.padding, axes, 0);
  if (!conv.padding_after.empty()) normalize_per_axis("padding_after", conv.padding_after, axes, 0);
  if (conv.padding_after == conv.padding) conv.padding_after = {};
  normalize_per_axis("dilation", conv.dilation, axes, 1);
  normalize_per_axis("output_padding", conv.output_padding, axes, 0);
  for (int axis = 0; axis < axes; ++axis) {
    check_output_padding(conv, axis);
    if (conv.w[axis + 2] - 1 > (max_step - 1) / conv.dilation[axis]) {
      reject("w {} with dilation {} spans more than 2^31 - 1 on axis {}.", conv.w, conv.dilation, axis + 2);
    }
  }
  check_dims("y", y_dims(conv));
}

void Rules<Conv>::check_pass(const Conv& conv, Pass pass) {
  if (pass == Pass::forward || pass == Pass::inference ||
      (!conv.add && conv.activation == ActivationKind::identity))
    return;
  reject(
      "only the forward passes fuse add and activation. Leave them out, and take dy through the activation's "
      "own backward pass first.");
}

Dims Rules<Conv>::y_dims(const Conv& conv) {
  Dims y{conv.x[0], conv.transposed ? conv.w[1] * conv.groups : conv.w[0]};
  for (int axis = 0; axis + 2 < conv.x.rank(); ++axis) y.push_back(y_size(conv, axis));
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
      return {tensor("dy", y), tensor("dbias", {y[1]}, Access::blend)};
    default:
      Operand bias = tensor("bias", {y[1]});
      bias.optional = true;
      Operand output = tensor("y", y, Access::blend);
      if (conv.add) output.may_replace = "z";
      return {tensor("x", conv.x),
              tensor("w", conv.w, pass == Pass::inference ? Access::prepared : Access::read), bias,
              tensor("z", conv.add ? y : Dims()), output};
  }
}

double Rules<Conv>::flops(const Conv& conv, Pass pass) {
  const Dims y = y_dims(conv);
  if (pass == Pass::backward_bias) return static_cast<double>(y.elements());
  const int64_t products_each = conv.w.elements() / conv.w[0];
  return 2 * static_cast<double>((conv.transposed ? conv.x : y).elements()) *
         static_cast<double>(products_each);
}

Dims output_dims(const Conv& conv) {
  return Rules<Conv>::y_dims(std::get<Conv>(normalized({conv}).operation));
}

}  // namespace anydnn
