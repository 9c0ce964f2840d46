#include "cpu/layers/strided_block.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace anydnn::cpu {
namespace {

// Every x86-64 and aarch64 CPU has 16-byte vectors, so transposing needs no dispatch.
using Floats = float __attribute__((vector_size(16)));
using Doubles = double __attribute__((vector_size(16)));

void transpose(Floats (&lines)[4]) {
  const Floats a = __builtin_shufflevector(lines[0], lines[1], 0, 4, 1, 5);
  const Floats b = __builtin_shufflevector(lines[2], lines[3], 0, 4, 1, 5);
  const Floats c = __builtin_shufflevector(lines[0], lines[1], 2, 6, 3, 7);
  const Floats d = __builtin_shufflevector(lines[2], lines[3], 2, 6, 3, 7);
  lines[0] = __builtin_shufflevector(a, b, 0, 1, 4, 5);
  lines[1] = __builtin_shufflevector(a, b, 2, 3, 6, 7);
  lines[2] = __builtin_shufflevector(c, d, 0, 1, 4, 5);
  lines[3] = __builtin_shufflevector(c, d, 2, 3, 6, 7);
}

void transpose(Doubles (&lines)[2]) {
  const Doubles first = __builtin_shufflevector(lines[0], lines[1], 0, 2);
  lines[1] = __builtin_shufflevector(lines[0], lines[1], 1, 3);
  lines[0] = first;
}

template <class T>
constexpr int64_t square = 16 / sizeof(T);

// From contiguous columns to contiguous rows. The last square in each direction overlaps its neighbour.
template <class T>
void copy_squares(StridedBlock<T> from, StridedBlock<T> to, int64_t rows, int64_t columns) {
  constexpr int64_t side = square<T>;
  for (int64_t i = 0; i < rows; i += side) {
    for (int64_t j = 0; j < columns; j += side) {
      const int64_t row = std::min(i, rows - side), column = std::min(j, columns - side);
      const T* source = from.data + column * from.column_stride + row;
      T* target = to.data + row * to.row_stride + column;
      std::conditional_t<side == 4, Floats, Doubles> lines[side];
      for (int64_t k = 0; k < side; ++k) std::memcpy(&lines[k], source + k * from.column_stride, 16);
      transpose(lines);
      for (int64_t k = 0; k < side; ++k) std::memcpy(target + k * to.row_stride, &lines[k], 16);
    }
  }
}

}  // namespace

template <class T>
void copy_block(StridedBlock<T> from, StridedBlock<T> to, int64_t rows, int64_t columns) {
  if (std::min(rows, columns) >= square<T>) {
    if (from.row_stride == 1 && to.column_stride == 1) return copy_squares(from, to, rows, columns);
    if (from.column_stride == 1 && to.row_stride == 1) {
      return copy_squares(from.transposed(), to.transposed(), columns, rows);
    }
  }
  if (columns < square<T> && rows > columns)
    return copy_block(from.transposed(), to.transposed(), columns, rows);
  for (int64_t row = 0; row < rows; ++row) {
    if (from.column_stride == 1 && to.column_stride == 1) {
      std::copy_n(from.at(row, 0), columns, to.at(row, 0));
    } else {
      for (int64_t column = 0; column < columns; ++column) *to.at(row, column) = *from.at(row, column);
    }
  }
}

template void copy_block(StridedBlock<float>, StridedBlock<float>, int64_t, int64_t);
template void copy_block(StridedBlock<double>, StridedBlock<double>, int64_t, int64_t);

}  // namespace anydnn::cpu
