#include "ops/conv_geometry.h"

#include <numeric>

namespace anydnn {
namespace {

// Which of the `count` indices first, first + step, ... lie from 0 up to `size`.
Range steps_inside(int64_t first, int64_t step, int64_t count, int64_t size) {
  const auto first_reaching = [&](int64_t index) {
    return std::min(count, ceil_div(std::max<int64_t>(0, index - first), step));
  };
  return {first_reaching(0), first_reaching(size)};
}

// The taps that land on one phase recur at this interval.
int64_t tap_step(const Axis& forward) { return forward.stride / std::gcd(forward.stride, forward.dilation); }

Phase phase_without_taps(const Axis& forward, int64_t offset) {
  return {.axis = {.input = forward.output,
                   .output = ceil_div(std::max<int64_t>(0, forward.input - offset), forward.stride),
                   .taps = 0,
                   .dilation = forward.dilation / std::gcd(forward.stride, forward.dilation)},
          .offset = offset,
          .tap_step = tap_step(forward)};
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
  const Dims y = output_dims(conv);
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

Range last_taps(const Axis& forward) {
  return {std::max<int64_t>(0, forward.taps - tap_step(forward)), forward.taps};
}

Phase phase_ending_at(const Axis& forward, int64_t last_tap) {
  const int64_t first = forward.input_at(0, last_tap);
  Phase phase = phase_without_taps(forward, (first % forward.stride + forward.stride) % forward.stride);
  phase.last_tap = last_tap;
  phase.axis.taps = last_tap / phase.tap_step + 1;
  phase.axis.padding = (first - phase.offset) / forward.stride;
  return phase;
}

Phase phase_of(const Axis& forward, int64_t offset) {
  const Range taps = last_taps(forward);
  for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
    if ((forward.input_at(0, tap) - offset) % forward.stride == 0) return phase_ending_at(forward, tap);
  }
  return phase_without_taps(forward, offset);
}

Geometry backward_geometry(const Geometry& forward) {
  Geometry geometry{forward.batch, forward.out_channels, forward.in_channels};
  for (size_t a = 0; a < 3; ++a) geometry.axes[a] = phase_of(forward.axes[a], 0).axis;
  return geometry;
}

}  // namespace anydnn
