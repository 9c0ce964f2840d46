#include "cpu/conv/correlation.h"

#include <numeric>

namespace anydnn::cpu {

Phase phase_of(const Axis& forward, int64_t offset) {
  const int64_t common = std::gcd(forward.stride, forward.dilation);
  Phase phase{.axis = {.input = forward.output,
                       .output = ceil_div(std::max<int64_t>(0, forward.input - offset), forward.stride),
                       .taps = 0,
                       .dilation = forward.dilation / common},
              .tap_step = forward.stride / common};
  // The taps that land on this phase recur every tap_step, so the last of them is near the filter's end.
  for (int64_t tap = forward.taps - 1; tap >= std::max<int64_t>(0, forward.taps - phase.tap_step); --tap) {
    const int64_t distance = offset + forward.padding - tap * forward.dilation;
    if (distance % forward.stride != 0) continue;
    phase.last_tap = tap;
    phase.axis.taps = tap / phase.tap_step + 1;
    phase.axis.padding = -distance / forward.stride;
    break;
  }
  return phase;
}

Geometry backward_geometry(const Geometry& forward) {
  Geometry geometry{forward.batch, forward.out_channels, forward.in_channels};
  for (size_t a = 0; a < 3; ++a) geometry.axes[a] = phase_of(forward.axes[a], 0).axis;
  return geometry;
}

}  // namespace anydnn::cpu
