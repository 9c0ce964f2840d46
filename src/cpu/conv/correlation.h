// The forward and backward-data passes are both sums of filter times input over a sliding window.
#pragma once

#include <cstdint>
#include <utility>

#include "cpu/conv/geometry.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

// output = alpha * (input correlated with filter + bias) + beta * output
template <class T>
struct Correlation {
  Geometry geometry{};
  View<const T> input{};
  View<const T> filter{};
  View<T> output{};
  const T* bias = nullptr;
  int64_t bias_stride = 1;
  T alpha = 1;
  T beta = 0;
  // Backward data has no terms beyond the edge of dy, so there even an infinite weight must not meet a zero.
  bool padding_is_absent = false;
  const T* packed_filter = nullptr;  // from pack_whole_filter(); it then stands in for `filter`

  // Narrows an axis to some outputs that all have the same taps inside the input, and to those taps.
  void clip(size_t a, Range positions) {
    Axis& axis = geometry.axes[a];
    const Range taps = axis.taps_inside(positions.begin);
    if (!taps.empty()) filter.data += taps.begin * filter.strides[a];
    if (!positions.empty()) output.data += positions.begin * output.strides[a];
    axis.padding = -axis.input_at(positions.begin, taps.begin);
    axis.output = std::max<int64_t>(0, positions.size());
    axis.taps = taps.size();
  }
};

template <class T>
Correlation<T> forward_correlation(const Geometry& geometry, const Call& call, int64_t group) {
  const auto& [x, w, bias, y] = call.operands<4>();
  const int64_t first_filter = group * geometry.out_channels;
  Correlation<T> c{.geometry = geometry,
                   .alpha = static_cast<T>(call.scalars.alpha),
                   .beta = static_cast<T>(call.scalars.beta)};
  if (w.present()) c.filter = View<const T>(w).shifted(first_filter, 0);
  if (x.present()) c.input = View<const T>(x).shifted(0, group * geometry.in_channels);
  if (y.present()) c.output = View<T>(y).shifted(0, first_filter);
  if (bias.present()) {
    c.bias_stride = bias.strides()[0];
    c.bias = bias.data<T>() + first_filter * c.bias_stride;
  }
  return c;
}

template <class T>
Correlation<T> backward_correlation(const Geometry& forward, const Call& call, int64_t group, int64_t phase) {
  const auto& [dy, w, dx] = call.operands<3>();
  Correlation<T> c{.geometry = {forward.batch, forward.out_channels, forward.in_channels},
                   .input = View<const T>(dy).shifted(0, group * forward.out_channels),
                   .filter = View<const T>(w).shifted(group * forward.out_channels, 0),
                   .output = View<T>(dx).shifted(0, group * forward.in_channels),
                   .alpha = static_cast<T>(call.scalars.alpha),
                   .beta = static_cast<T>(call.scalars.beta),
                   .padding_is_absent = true};
  std::swap(c.filter.outer_stride, c.filter.channel_stride);
  for (size_t a = 3; a-- > 0; phase /= phase_count(forward.axes[a])) {
    const auto [axis, offset, last_tap, tap_step] =
        phase_of(forward.axes[a], phase % phase_count(forward.axes[a]));
    c.geometry.axes[a] = axis;
    c.filter.data += last_tap * c.filter.strides[a];
    c.filter.strides[a] *= axis.taps > 1 ? -tap_step : 0;
    c.output.data += offset * c.output.strides[a];
    c.output.strides[a] *= axis.output > 1 ? forward.axes[a].stride : 0;
  }
  return c;
}

}  // namespace anydnn::cpu
