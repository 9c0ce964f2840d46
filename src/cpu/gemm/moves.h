// Moving matrices between the user's tensors and the shapes that the kernels read.
// Any strides and storage will do. They are fast if either direction of each matrix is contiguous.
#pragma once

#include <cstdint>

#include "cpu/gemm/matrix.h"
#include "cpu/simd/target.h"
#include "math/nonlinearity.h"

namespace anydnn::cpu {

// gain * sum + bias. Both arrays have one element per column, and are readable in whole vectors.
template <class T>
struct Affine {
  T alpha = 1;  // every column's gain, if there are no others
  const T* gains = nullptr;
  const T* bias = nullptr;

  // For the later blocks of a sum.
  Affine without_bias() const { return {alpha, gains}; }
  Affine from(int64_t column) const {
    return {alpha, gains != nullptr ? gains + column : nullptr, bias != nullptr ? bias + column : nullptr};
  }
};

template <class T>
struct Moves {
  void (*copy)(int64_t rows, int64_t columns, const Stored<const T>& from, const Stored<T>& to);
  // The same into panels, from their column `first_column` on.
  void (*pack)(int64_t rows, int64_t columns, const Stored<const T>& from, Panels<T> to,
               int64_t first_column);
  // to = alpha * from + beta * to, without reading `to` if beta is 0.
  void (*blend)(int64_t rows, int64_t columns, T alpha, const Stored<const T>& from, T beta,
                const Stored<T>& to);
  // In place. One direction must be contiguous.
  void (*scale)(int64_t rows, int64_t columns, Matrix<T> values, const Affine<T>& affine);
  // In place, and fast along contiguous rows.
  void (*activate)(int64_t rows, int64_t columns, Matrix<T> values, Nonlinearity function);

  // Adds each of `count` matrices to another, whose rows may overlap. They are `from_step` and `to_step`
  // apart.
  void (*add_overlapping)(int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to, int64_t count,
                          int64_t from_step, int64_t to_step);

  // Fills a table with the addresses of evenly spaced rows.
  void point(const T* const* table, int64_t count, const T* first, int64_t step) const {
    fill_table(const_cast<const T**>(table), count, first, step);
  }
  void (*fill_table)(const T** table, int64_t count, const T* first, int64_t step);

  bool (*all_finite)(int64_t rows, int64_t columns, const Stored<const T>& values);
};

template <class T>
const Moves<T>& moves_for(Simd simd);

}  // namespace anydnn::cpu
