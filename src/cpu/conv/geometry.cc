#include "cpu/conv/geometry.h"

#include <algorithm>

#include "ops/conv.h"

namespace anydnn::cpu {
namespace {

// Which of the `count` indices first, first + step, ... lie from 0 up to `size`.
Range steps_inside(int64_t first, int64_t step, int64_t count, int64_t size) {
  const auto first_reaching = [&](int64_t index) {
    return std::min(count, ceil_div(std::max<int64_t>(0, index - first), step));
  };
  return {first_reaching(0), first_reaching(size)};
}

}  // namespace

Range Axis::outputs_inside(int64_t tap) const {
  return steps_inside(input_at(0, tap), stride, output, input);
}

Range Axis::taps_inside(int64_t position) const {
  return steps_inside(input_at(position, 0), dilation, taps, input);
}

Geometry geometry_of(const Conv& conv) {
  Geometry geometry{.batch = conv.x[0], .in_channels = conv.w[1], .out_channels = conv.w[0] / conv.groups};
  const Dims y = Rules<Conv>::y_dims(conv);
  const int axes = conv.x.rank() - 2;
  for (int axis = 0; axis < axes; ++axis) {
    geometry.axes[static_cast<size_t>(axis + 3 - axes)] = {.input = conv.x[axis + 2],
                                                           .output = y[axis + 2],
                                                           .taps = conv.w[axis + 2],
                                                           .stride = conv.stride[axis],
                                                           .dilation = conv.dilation[axis],
                                                           .padding = conv.padding[axis]};
  }
  return geometry;
}

void join_axes(Geometry& geometry, int64_t input_outer_stride, Point& input_strides,
               int64_t output_outer_stride, Point& output_strides) {
  Axis& width = geometry.axes[2];
  if (!width.is_pointwise()) return;
  const auto absorb = [&](int64_t size, int64_t input_stride, int64_t output_stride) {
    if (size == 1) return true;
    if (width.output == 1) {
      input_strides[2] = input_stride;
      output_strides[2] = output_stride;
    }
    if (input_stride != width.output * input_strides[2] ||
        output_stride != width.output * output_strides[2]) {
      return false;
    }
    width.input = width.output *= size;
    return true;
  };
  for (const size_t a : {size_t{1}, size_t{0}}) {
    Axis& axis = geometry.axes[a];
    if (!axis.is_pointwise() || !absorb(axis.output, input_strides[a], output_strides[a])) return;
    axis = {};
  }
  if (geometry.batch > 0 && absorb(geometry.batch, input_outer_stride, output_outer_stride))
    geometry.batch = 1;
}

}  // namespace anydnn::cpu
