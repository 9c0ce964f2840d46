// Winograd's transforms of one patch, for many channels at once.
//
// A patch is a row-major table of pointers, one per pixel, to contiguous channels; padding is a pointer to
// zeros. Its points lie `point_stride` apart, and each has room for whole vectors.
//
// A transform is one 1-D pass down the columns and another along the rows, through a buffer in L1. So each
// axis has a tile and a number of taps of its own.
#pragma once

#include <cstdint>

#include "core/integers.h"
#include "cpu/gemm/moves.h"
#include "cpu/simd/target.h"
#include "math/winograd.h"

namespace anydnn::cpu::winograd {

inline constexpr int64_t max_side = math::max_winograd_points, max_points = max_side * max_side;
inline constexpr int64_t max_taps = 5;

// F(tile, taps) along one axis. With one tap it is F(1, 1), which changes nothing.
struct Method {
  int64_t tile = 1, taps = 1;

  constexpr int64_t side() const { return tile + taps - 1; }
  constexpr bool exists() const {
    return (tile == 1) == (taps == 1) && taps <= max_taps && side() <= max_side;
  }
};

// The passes handle `vectors` of channels, and the buffer between them has a fixed shape.
template <class T>
struct ToPointsPass {
  int inputs, outputs;
  void (*down)(const T* const* patch, int64_t columns, int64_t first_channel, int64_t vectors, T* buffer);
  void (*across)(const T* buffer, int64_t rows, int64_t vectors, T* points, int64_t point_stride);
};

template <class T>
struct FromPointsPass {
  int inputs, outputs;
  void (*down)(const T* points, int64_t point_stride, int64_t columns, int64_t vectors, T* buffer);
  void (*across)(const T* buffer, int64_t rows, int64_t vectors, T* const* patch, int64_t first_channel,
                 const Affine<T>& affine, T beta);
};

template <class T>
struct ToPoints {
  void operator()(const T* const* patch, Range channels, T* points, int64_t point_stride) const {
    run(*this, patch, channels, points, point_stride);
  }

  const ToPointsPass<T>*height, *width;
  void (*run)(const ToPoints&, const T* const* patch, Range channels, T* points, int64_t point_stride);
};

// pixel = affine(result) + beta * pixel
template <class T>
struct FromPoints {
  void operator()(const T* points, int64_t point_stride, T* const* patch, int64_t channels,
                  const Affine<T>& affine, T beta) const {
    run(*this, points, point_stride, patch, channels, affine, beta);
  }

  const FromPointsPass<T>*height, *width;
  void (*run)(const FromPoints&, const T* points, int64_t point_stride, T* const* patch, int64_t channels,
              const Affine<T>& affine, T beta);
};

template <class T>
struct TransformsToPoints {
  ToPoints<T> input, filter, output_gradient;

  // Raises largest[i] to the largest magnitude among the channels of pixel i. NaN counts as infinity.
  void (*measure)(const T* const* patch, int64_t pixels, int64_t channels, T* largest);
};

template <class T>
struct TransformsFromPoints {
  FromPoints<T> output, filter_gradient;
};

template <class T>
TransformsToPoints<T> transforms_to_points(Simd simd, Method height, Method width);
template <class T>
TransformsFromPoints<T> transforms_from_points(Simd simd, Method height, Method width);

template <class T>
struct Transforms : TransformsToPoints<T>, TransformsFromPoints<T> {
  Transforms(Simd simd, Method height, Method width)
      : TransformsToPoints<T>(transforms_to_points<T>(simd, height, width)),
        TransformsFromPoints<T>(transforms_from_points<T>(simd, height, width)) {}
};

}  // namespace anydnn::cpu::winograd
