#include "cpu/conv/geometry.h"

namespace anydnn::cpu {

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
