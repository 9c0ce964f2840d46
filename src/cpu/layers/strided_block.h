#pragma once

#include <cstdint>

namespace anydnn::cpu {

// Rows and columns of elements, with any strides.
template <class T>
struct StridedBlock {
  T* data;
  int64_t row_stride, column_stride;

  T* at(int64_t row, int64_t column) const { return data + row * row_stride + column * column_stride; }
  StridedBlock transposed() const { return {data, column_stride, row_stride}; }
};

// Fast when the two agree on which axis is contiguous, and when they disagree.
template <class T>
void copy_block(StridedBlock<T> from, StridedBlock<T> to, int64_t rows, int64_t columns);

}  // namespace anydnn::cpu
