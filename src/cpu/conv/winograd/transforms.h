// Winograd's transforms of one square patch, for many channels at once.
//
// A patch is a row-major table of pointers, one per pixel, to contiguous channels; padding is a pointer to
// zeros. Its points lie `point_stride` apart, and each has room for whole vectors.
#pragma once

#include <cstdint>

#include "core/integers.h"
#include "cpu/simd/target.h"
#include "math/winograd.h"

namespace anydnn::cpu::winograd {

inline constexpr int smallest_tile = 2, largest_tile = 6;
inline constexpr int64_t taps = math::winograd_taps;
inline constexpr int64_t max_points = int64_t{math::max_winograd_points} * math::max_winograd_points;

// pixel = alpha * (result + bias) + beta * pixel
template <class T>
struct Finish {
  T alpha = 1;
  T beta = 0;
  const T* bias = nullptr;  // readable in whole vectors
};

template <class T>
struct Transforms {
  using ToPoints = void (*)(const T* const* patch, Range channels, T* points, int64_t point_stride);
  using FromPoints = void (*)(const T* points, int64_t point_stride, T* const* patch, int64_t channels,
                              const Finish<T>& finish);

  ToPoints input, filter, output_gradient;
  FromPoints output, filter_gradient;

  // Raises largest[i] to the largest magnitude among the channels of pixel i. NaN counts as infinity.
  void (*measure)(const T* const* patch, int64_t pixels, int64_t channels, T* largest);
};

template <class T>
const Transforms<T>& transforms_for(Simd simd, int tile);

}  // namespace anydnn::cpu::winograd
