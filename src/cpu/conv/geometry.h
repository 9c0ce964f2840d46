// A convolution's tensors as CPU algorithms see them: one group, three spatial axes, any strides.
#pragma once

#include <cstdint>

#include "cpu/gemm/matrix.h"
#include "ops/conv_geometry.h"

namespace anydnn::cpu {

// An image, whose outer axis is the batch, or a filter, whose outer axis is the output channels.
template <class T>
struct View {
  T* data = nullptr;
  int64_t outer_stride = 0;
  int64_t channel_stride = 1;
  Point strides{};

  View() = default;
  explicit View(const Tensor& tensor) : data(tensor.data<T>()) {
    const int rank = tensor.dims().rank();
    const auto stride = [&](int axis, int64_t if_single) {
      return tensor.dims()[axis] > 1 ? tensor.strides()[axis] : if_single;
    };
    outer_stride = stride(0, 0);
    channel_stride = stride(1, 1);
    for (int axis = 2; axis < rank; ++axis) strides[static_cast<size_t>(axis + 3 - rank)] = stride(axis, 0);
  }

  T* at(int64_t outer, const Point& point, int64_t channel) const {
    return data + (outer * outer_stride + point[0] * strides[0] + point[1] * strides[1] +
                   point[2] * strides[2] + channel * channel_stride);
  }

  // Pixels by channels, from the given one on along the width.
  Matrix<T> row_from(int64_t outer, const Point& point, int64_t channel, int64_t step = 1) const {
    return {at(outer, point, channel), step * strides[2], channel_stride};
  }

  View shifted(int64_t outer, int64_t channel) const {
    View view = *this;
    view.data = at(outer, {}, channel);
    return view;
  }
};

// Joins neighbouring axes that a pointwise convolution walks as one, in both its images, into a longer width.
// The order of the pixels stays, and so do the results.
void join_axes(Geometry& geometry, int64_t input_outer_stride, Point& input_strides,
               int64_t output_outer_stride, Point& output_strides);

}  // namespace anydnn::cpu
