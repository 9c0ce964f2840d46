// What moving planes costs. The constants here and in the two passes' models are fitted to measured times.
#pragma once

#include <cstdint>

#include "cpu/conv/planes/arrangement.h"

namespace anydnn::cpu::planes {

inline constexpr double cycles_to_start = 1500;

// Whether the images, if they come as planned, have planes.
inline bool has_planes(const ConvJob& job, int64_t channels) {
  return job.layout == Layout::nchw || job.groups * channels == 1;
}

inline bool has_usable_planes(const ConvJob& job, int64_t channels) {
  return has_planes(job, channels) && storage_of(job.dtype) == Storage::native;
}

inline bool reads_in_place(const ConvJob& job, const Arrangement& planes) {
  return has_usable_planes(job, job.summed()) && planes.is_seamless() && job.forward.taps() == 1 &&
         planes.boxes[0].outer.size() == 1;
}

// To copy some rows of each channel between planes and an image of the planned layout, where their pixels are
// `step` apart.
inline double cycles_to_move(const ConvJob& job, int64_t channels, double rows, int64_t width, int64_t step,
                             int64_t lanes) {
  const double vectors = rows * real(channels * width) / real(lanes);
  // Half types are converted in a step of their own, and a group has only a part of each pixel.
  const double transposing =
      storage_of(job.dtype) != Storage::native || job.groups > 1 || job.is_large ? 14 : 6;
  if (!has_planes(job, channels)) return vectors * (channels >= 4 ? transposing : 23) + rows * 11;
  return step == 1 ? vectors * 3.7 : vectors * (step == 2 ? 10 : 23) + rows * real(channels) * 9;
}

// Likewise for the window of one box.
inline double cycles_to_read(const ConvJob& job, const Arrangement& planes, int64_t lanes) {
  const int64_t width = planes.is_seamless() ? planes.steps.outer_stride : planes.steps.strides[1];
  const double pixels = real(planes.phases() * planes.plane);
  return 350 * real(planes.phases()) + (job.is_large ? 3 * pixels * real(job.summed()) / real(lanes) : 0) +
         cycles_to_move(job, job.summed(), pixels / real(width), width, planes.grids[2].step, lanes);
}

}  // namespace anydnn::cpu::planes
