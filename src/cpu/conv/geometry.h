// The one form in which CPU algorithms see a convolution: one group, three spatial axes, any strides.
#pragma once

#include <array>
#include <cstdint>

#include "anydnn/conv.h"
#include "core/integers.h"
#include "cpu/gemm/matrix.h"

namespace anydnn::cpu {

// Depth, height and width. A problem of lower rank leaves the first ones at size 1.
using Point = std::array<int64_t, 3>;

struct Axis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;  // before the input; negative to skip some of it

  int64_t input_at(int64_t position, int64_t tap) const {
    return position * stride - padding + tap * dilation;
  }
  bool holds(int64_t index) const { return static_cast<uint64_t>(index) < static_cast<uint64_t>(input); }
  // The outputs for which the tap reads the input rather than the padding.
  Range outputs_inside(int64_t tap) const;
  // The taps that do so for one output.
  Range taps_inside(int64_t position) const;
  bool reads_padding() const { return input_at(0, 0) < 0 || input_at(output - 1, taps - 1) >= input; }
  bool is_pointwise() const { return taps == 1 && stride == 1 && padding == 0 && input == output; }
};

struct Geometry {
  int64_t batch = 1;
  int64_t in_channels = 1;  // of one group, as is the next
  int64_t out_channels = 1;
  std::array<Axis, 3> axes{};

  int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  int64_t depth() const { return taps() * in_channels; }  // the length of each output's sum
  int64_t pixels() const { return batch * axes[0].output * axes[1].output * axes[2].output; }
  Point tap(int64_t index) const {
    return {index / axes[2].taps / axes[1].taps, index / axes[2].taps % axes[1].taps, index % axes[2].taps};
  }
};

Geometry geometry_of(const Conv& conv);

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
