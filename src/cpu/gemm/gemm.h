// The one matrix product that every CPU algorithm is built on.
//
// The microkernel holds a tile of C in registers, six rows by one panel. In each step of the sum it loads one
// row of the B panel as vectors, and broadcasts one element from each row of A. So:
//
//   - B must be contiguous along its columns, and is usually packed into panels first.
//   - A is never packed. Its rows are given as pointers, and a row may come in several segments from
//     different places. That is all an implicit convolution is: one segment per filter tap.
//   - The rows of C are pointers too, and a gain, a bias and beta are applied on the way out.
//
// Every element of C is one running sum, in the order of k. Its bits depend on how the caller cuts the depth,
// and not on how it cuts rows and columns, which may therefore follow the number of threads.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "cpu/gemm/matrix.h"
#include "cpu/gemm/moves.h"
#include "cpu/simd/target.h"

namespace anydnn::cpu {

class Fetcher;

inline constexpr int64_t tile_rows = 6;

// No running sum is longer: this many equal terms, the worst case, stay within the promised accuracy.
// Six rows of A this long also fit L1 with room to spare.
template <class T>
inline constexpr int64_t longest_sum = 1536 / sizeof(T);
inline constexpr int64_t shortest_stage = 48;

// Rounding errors grow with the length of a running sum. So when there are many products to add up, they are
// added in stages of this many, and then the stages.
inline int64_t terms_per_stage(int64_t terms) {
  return std::max<int64_t>(shortest_stage, std::llround(std::sqrt(terms)));
}

// Packed factors that will be needed after this product. Fetching them meanwhile hides the wait.
struct Upcoming {
  const void* data = nullptr;
  int64_t bytes = 0;
};

// Where a segment of the sum starts in the rows of A and in the panels of B.
struct SegmentStart {
  int64_t a, b;
};

// C = affine(A B) + beta * C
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

  // If given, all segments share the first one's a_rows, and each starts where this says.
  const SegmentStart* starts = nullptr;

  // C(i, j) is c_rows[i][c_offset + j]. It is not read if beta is 0, nor touched past the last column.
  T* const* c_rows = nullptr;
  int64_t c_offset = 0;

  Affine<T> affine{};
  bool affine_is_by_row = false;  // its arrays then have an element for each row instead
  T beta = 0;

  std::array<Upcoming, 2> upcoming{};  // the more urgent first
  Fetcher* fetcher = nullptr;
  bool fetches_c = false;  // each tile asks for its own part when it starts
  // C is written past the caches. Beta must be 0, and its rows whole, aligned cache lines.
  bool streams = false;
  bool narrows = false;  // for pairs only: C is bf16, and beta 0
};

template <class T>
struct Core {
  int64_t lanes;
  int64_t panel_width;
  void (*multiply)(const Product<T>& product);

  // The multiply-adds of a product, counting the lanes that a ragged edge wastes.
  double work(int64_t rows, int64_t columns, int64_t depth) const {
    return static_cast<double>(rows) * static_cast<double>(ceil_div(columns, lanes)) *
           static_cast<double>(depth);
  }
  double cycles(int64_t rows, int64_t columns, int64_t depth) const { return work(rows, columns, depth) / 2; }
};

// The kernels for one type and SIMD target.
template <class T>
struct Gemm : Core<T>, Moves<T> {};

template <class T>
Gemm<T> gemm_for(Simd simd);

}  // namespace anydnn::cpu
