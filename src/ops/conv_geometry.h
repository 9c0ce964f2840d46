// The one form in which algorithms see a convolution's shape: one group and three spatial axes.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "anydnn/conv.h"
#include "core/integers.h"

namespace anydnn {

// Depth, height and width. A problem of lower rank leaves the first ones at size 1.
using Point = std::array<int64_t, 3>;

// Which of the `count` indices first, first + step, ... lie from 0 up to `size`.
inline Range steps_inside(int64_t first, int64_t step, int64_t count, int64_t size) {
  const auto first_reaching = [&](int64_t index) {
    const int64_t distance = std::max<int64_t>(0, index - first);
    return std::min(count, step == 1 ? distance : ceil_div(distance, step));
  };
  return {first_reaching(0), first_reaching(size)};
}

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
  // How many taps at a time read neighbouring pixels.
  int64_t adjacent_taps() const { return dilation == 1 ? taps : 1; }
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
  Point input_at(const Point& position, const Point& tap) const {
    return {axes[0].input_at(position[0], tap[0]), axes[1].input_at(position[1], tap[1]),
            axes[2].input_at(position[2], tap[2])};
  }
};

inline Point input_sizes(const Geometry& g) { return {g.axes[0].input, g.axes[1].input, g.axes[2].input}; }
inline Point output_sizes(const Geometry& g) {
  return {g.axes[0].output, g.axes[1].output, g.axes[2].output};
}
inline Point tap_counts(const Geometry& g) { return {g.axes[0].taps, g.axes[1].taps, g.axes[2].taps}; }

// `conv` is in normal form. A transposed one gives the ordinary convolution whose backward-data pass it is.
Geometry geometry_of(const Conv& conv, const Dims& y);

// A view of w or dw with which the convolution is a cross-correlation.
Tensor as_correlated(const Tensor& filter, ConvMode mode);

// Backward data splits into phases. Along an axis of stride u, every u-th element of dx meets the same taps,
// and those elements are a stride-1 correlation of dy with these taps in reverse. No zeros are multiplied.
struct Phase {
  Axis axis;
  int64_t offset = 0;    // of its first element in dx
  int64_t last_tap = 0;  // of the forward filter; the phase's first
  int64_t tap_step = 0;  // from there downwards
};

// The phase that starts at `offset`. It may have no taps.
Phase phase_of(const Axis& forward, int64_t offset);

// Each of these taps is the last of one phase, and all other phases have none.
Range last_taps(const Axis& forward);
// That phase. It may have no elements.
Phase phase_ending_at(const Axis& forward, int64_t last_tap);

inline int64_t phase_count(const Axis& forward) { return std::min(forward.stride, forward.input); }
inline int64_t phase_count(const Geometry& forward) {
  return phase_count(forward.axes[0]) * phase_count(forward.axes[1]) * phase_count(forward.axes[2]);
}

// Of the first phase, which has the most pixels. At stride 1 it is the only one.
Geometry backward_geometry(const Geometry& forward);

}  // namespace anydnn
