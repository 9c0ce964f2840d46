#include "ops/conv_geometry.h"

#include <numeric>
#include <utility>

namespace anydnn {
namespace {

// The taps that land on one phase recur at this interval.
int64_t tap_step(const Axis& forward) { return forward.stride / std::gcd(forward.stride, forward.dilation); }

// By Euclid's algorithm. The two have no common factor.
int64_t modular_inverse(int64_t value, int64_t modulus) {
  int64_t inverse = 1, other_inverse = 0;
  for (int64_t other = modulus; other != 0;) {
    const int64_t quotient = value / other;
    value = std::exchange(other, value - quotient * other);
    inverse = std::exchange(other_inverse, inverse - quotient * other_inverse);
  }
  return (inverse % modulus + modulus) % modulus;
}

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

Geometry geometry_of(const Conv& conv, const Dims& y) {
  Geometry geometry{.batch = conv.x[0], .in_channels = conv.w[1], .out_channels = conv.w[0] / conv.groups};
  const Dims &input = conv.transposed ? y : conv.x, &output = conv.transposed ? conv.x : y;
  const int axes = conv.x.rank() - 2;
  for (int axis = 0; axis < axes; ++axis) {
    geometry.axes[static_cast<size_t>(axis + 3 - axes)] = {.input = input[axis + 2],
                                                           .output = output[axis + 2],
                                                           .taps = conv.w[axis + 2],
                                                           .stride = conv.stride[axis],
                                                           .dilation = conv.dilation[axis],
                                                           .padding = conv.padding[axis]};
  }
  return geometry;
}

Tensor as_correlated(const Tensor& filter, ConvMode mode) {
  if (mode == ConvMode::cross_correlation || !filter.present()) return filter;
  auto* last = filter.data<std::byte>();
  Dims strides = filter.strides();
  for (int axis = 2; axis < strides.rank(); ++axis) {
    if (filter.dims()[axis] == 1) continue;
    last += (filter.dims()[axis] - 1) * strides[axis] * static_cast<int64_t>(size_of(filter.dtype()));
    strides[axis] = -strides[axis];
  }
  return {last, filter.dtype(), filter.dims(), strides, filter.device()};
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
  // Its taps solve tap * dilation = offset + padding, modulo the stride.
  const int64_t common = std::gcd(forward.stride, forward.dilation), step = tap_step(forward),
                target = offset + forward.padding;
  if (target % common != 0) return phase_without_taps(forward, offset);
  const int64_t first = target / common % step * modular_inverse(forward.dilation / common, step) % step;
  if (first >= forward.taps) return phase_without_taps(forward, offset);
  return phase_ending_at(forward, first + round_down(forward.taps - 1 - first, step));
}

Geometry backward_geometry(const Geometry& forward) {
  Geometry geometry{forward.batch, forward.out_channels, forward.in_channels};
  for (size_t a = 0; a < 3; ++a) geometry.axes[a] = phase_of(forward.axes[a], 0).axis;
  return geometry;
}

}  // namespace anydnn
