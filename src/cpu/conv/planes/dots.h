// Dot products of every row of A with every row of B, for sums that run along the lanes.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/gemm/gemm.h"

namespace anydnn::cpu::planes {

// sums(i, j) = dot(a[i], b[j]) + beta * sums(i, j). Nothing outside the segments is read.
template <class T>
struct Dots {
  std::span<const T* const> a{}, b{};
  std::span<const SegmentStart> segments{};
  int64_t length = 0;  // of each
  Matrix<T> sums{};
  T beta = 0;
  Fetcher* fetcher = nullptr;
};

template <class T>
using DotKernel = void (*)(const Dots<T>& dots);

template <class T>
DotKernel<T> dot_kernel_for(Simd simd);

}  // namespace anydnn::cpu::planes
