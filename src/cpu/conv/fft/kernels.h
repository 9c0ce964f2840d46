// Fourier transforms with a signal in each lane of the vectors, so that no lane ever needs a shuffle.
//
// A point is a vector of real parts, then one of imaginary parts. Spectra stay in the scrambled order that
// the forward transform leaves and the inverse one expects. A `part` is the first real or imaginary vector of
// some points, and `places` are indices of points.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/simd/target.h"

namespace anydnn::cpu::fft {

inline constexpr int64_t max_points = 4096;

template <class T>
struct Kernels {
  // In place, for a power of two. The inverse does not divide by it.
  void (*forward)(T* points, int64_t count);
  void (*inverse)(T* points, int64_t count);
  // to = a * conjugate(b), plus what it held if `adds`.
  void (*multiply)(const T* a, const T* b, T* to, int64_t count, bool adds);

  // Each lane's L2 norm over the points, or infinity if its values are too extreme for a transform.
  void (*measure)(const T* points, int64_t count, T* norms);

  // From consecutive vectors to those places of a part.
  void (*spread)(const T* values, std::span<const int32_t> places, T* part);
  // And back, times `scale`. Lists the values that in some lane are not finite or below `least`, and counts
  // them.
  int64_t (*collect)(const T* part, std::span<const int32_t> places, T scale, const T* least, T* values,
                     int32_t* doubtful);

  // Adds to `sum` each value times the part at its place, moved on by `shift` and wrapped round at `count`.
  void (*add_products)(const T* values, std::span<const int32_t> places, const T* part, int64_t shift,
                       int64_t count, T* sum);
};

template <class T>
const Kernels<T>& kernels_for(Simd simd);

}  // namespace anydnn::cpu::fft
