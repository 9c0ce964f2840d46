// The one matrix product that every CPU algorithm is built on.
//
// The microkernel holds a tile of C in registers, six rows by one panel. In each step of the sum it loads one
// row of the B panel as vectors, and broadcasts one element from each row of A. So:
//
//   - B must be contiguous along its columns, and is usually packed into panels first.
//   - A is never packed. Its rows are given as pointers, and a row may come in several segments from
//     different places. That is all an implicit convolution is: one segment per filter tap.
//   - The rows of C are pointers too, and alpha, beta and a bias are applied on the way out.
//
// Every element of C is one running sum, in the order of k. Its bits depend on how the caller cuts the depth,
// and not on how it cuts rows and columns, which may therefore follow the number of threads.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "cpu/gemm/matrix.h"
#include "cpu/simd/target.h"

namespace anydnn::cpu {

inline constexpr int64_t tile_rows = 6;

// Rounding errors grow with the length of a running sum. So when there are many products to add up, they are
// added in stages of this many, and then the stages.
inline int64_t terms_per_stage(int64_t terms) {
  return std::max<int64_t>(48, std::llround(std::sqrt(terms)));
}

// Memory that will be needed after this product. Fetching it meanwhile hides the wait.
struct Upcoming {
  const void* data = nullptr;
  int64_t bytes = 0;
};

// C = alpha * (A B + bias) + beta * C
template <class T>
struct Product {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;  // of one segment
  int64_t segments = 1;

  // A(i, s * depth + k) is a_rows[s * rows + i][a_offset + k * a_step].
  const T* const* a_rows = nullptr;
  int64_t a_offset = 0;
  int64_t a_step = 1;

  // Panel p of row k starts at b.data[p * b.panel_stride + k * b_step], and is readable in whole vectors.
  Panels<const T> b{};
  int64_t b_step = 0;

  // C(i, j) is c_rows[i][c_offset + j]. It is not read if beta is 0, nor touched past the last column.
  T* const* c_rows = nullptr;
  int64_t c_offset = 0;

  T alpha = 1;
  T beta = 0;
  const T* bias = nullptr;  // one per column, readable in whole vectors

  std::array<Upcoming, 3> upcoming{};  // the most urgent first
};

// The kernels for one type and SIMD target.
template <class T>
struct Gemm {
  int64_t lanes;
  int64_t panel_width;
  void (*multiply)(const Product<T>& product);

  // Fast if either direction is contiguous in each matrix, transposing if need be.
  void (*copy)(int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to);
  // The same into panels, from their column `first_column` on.
  void (*pack)(int64_t rows, int64_t columns, Matrix<const T> from, Panels<T> to, int64_t first_column);
  // to = alpha * from + beta * to, without reading `to` if beta is 0. `from` has contiguous rows.
  void (*blend)(int64_t rows, int64_t columns, T alpha, Matrix<const T> from, T beta, Matrix<T> to);

  bool (*all_finite)(int64_t rows, int64_t columns, Matrix<const T> values);

  // For cost models: the cycles of a product, counting the lanes that a ragged edge wastes.
  double cycles(int64_t rows, int64_t columns, int64_t depth) const {
    return static_cast<double>(rows) * static_cast<double>(ceil_div(columns, lanes)) *
           static_cast<double>(depth) / 2;
  }
};

template <class T>
const Gemm<T>& gemm_for(Simd simd);

}  // namespace anydnn::cpu
