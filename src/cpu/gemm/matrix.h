#pragma once

#include <cstdint>
#include <type_traits>

#include "core/integers.h"
#include "cpu/runtime/machine.h"

namespace anydnn::cpu {

// A view with any two strides. Its size travels separately.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Matrix at(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }

  operator Matrix<const T>() const  // NOLINT(google-explicit-constructor)
    requires(!std::is_const_v<T>)
  {
    return {data, row_stride, column_stride};
  }
};

// A matrix cut into panels of Gemm::panel_width columns. Within a panel, the rows follow each other.
template <class T>
struct Panels {
  T* data = nullptr;
  int64_t panel_stride = 0;
};

// At least `count` elements, in an odd number of cache lines. Rows that far apart use every set of a cache,
// where a power of two would crowd them into a few.
template <class T>
constexpr int64_t spread_stride(int64_t count) {
  constexpr int64_t line = cache_line_bytes / sizeof(T);
  return (ceil_div(count, line) | 1) * line;
}

}  // namespace anydnn::cpu
