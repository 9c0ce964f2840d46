// Moving matrices into and out of the shapes that the microkernel reads. Included once per target.
//
// A ragged edge is covered by one more whole vector that overlaps the one before, and a matrix too small for
// that by narrower vectors, so nothing outside either matrix is touched.
#if defined(ANYDNN_GEMM_PACKING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_GEMM_PACKING_INL_H
#undef ANYDNN_GEMM_PACKING_INL_H
#else
#define ANYDNN_GEMM_PACKING_INL_H
#endif

#include <algorithm>

#include "cpu/gemm/matrix.h"
#include "cpu/gemm/microkernel-inl.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

// Shuffles are cheap within 128-bit blocks.
template <class T>
inline constexpr int64_t block_lanes = 16 / sizeof(T);

template <class T>
void copy_elements(int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to) {
  if (rows > columns && columns < 8) return copy_elements(columns, rows, from.transposed(), to.transposed());
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) *to.at(i, j).data = *from.at(i, j).data;
  }
}

// Both matrices have contiguous rows.
template <class T, class D>
void copy_rows(D d, int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to) {
  constexpr int64_t width = hn::MaxLanes(D());
  if constexpr (width > 1) {
    if (columns < width) return copy_rows(hn::Half<D>(), rows, columns, from, to);
  }
  const int64_t last = columns - width;
  for (int64_t i = 0; i < rows; ++i, from.data += from.row_stride, to.data += to.row_stride) {
    for (int64_t j = 0; j < last; j += width) hn::StoreU(hn::LoadU(d, from.data + j), d, to.data + j);
    hn::StoreU(hn::LoadU(d, from.data + last), d, to.data + last);
  }
}

#if HWY_TARGET != HWY_SCALAR
// A vector whose 128-bit blocks lie `stride` apart.
template <class T, class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const T* from, int64_t stride) {
  constexpr int64_t blocks = hn::MaxLanes(D()) / block_lanes<T>;
  if constexpr (blocks == 1) {
    return hn::LoadU(d, from);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + blocks / 2 * stride, stride),
                       load_blocks(half, from, stride));
  }
}

// A vector's worth of rows by one block of columns. The loads put each block in its place, and shuffles
// within the blocks do the rest.
template <class T, class D>
HWY_INLINE void transpose_piece(D d, const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  constexpr int64_t n = block_lanes<T>;
  hn::Vec<D> v[n];
  ANYDNN_UNROLLED
  for (int64_t i = 0; i < n; ++i) v[i] = load_blocks(d, from + i * from_stride, n * from_stride);
  ANYDNN_UNROLLED
  for (int64_t round = 1; round < n; round *= 2) {
    hn::Vec<D> mixed[n];
    ANYDNN_UNROLLED
    for (int64_t i = 0; i < n / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(d, v[i], v[i + n / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(d, v[i], v[i + n / 2]);
    }
    ANYDNN_UNROLLED
    for (int64_t i = 0; i < n; ++i) v[i] = mixed[i];
  }
  ANYDNN_UNROLLED
  for (int64_t i = 0; i < n; ++i) hn::StoreU(v[i], d, to + i * to_stride);
}

// `from` has contiguous rows and `to` contiguous columns. Neither size is below block_lanes.
template <class T, class D>
void transpose(D d, int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to) {
  constexpr int64_t height = hn::MaxLanes(D()), width = block_lanes<T>;
  if constexpr (height > width) {
    if (rows < height) return transpose(hn::Half<D>(), rows, columns, from, to);
  }
  for (int64_t row = 0; row < rows; row += height) {
    const int64_t i = std::min(row, rows - height);
    for (int64_t column = 0; column < columns; column += width) {
      const int64_t j = std::min(column, columns - width);
      transpose_piece(d, from.data + i * from.row_stride + j, from.row_stride,
                      to.data + j * to.column_stride + i, to.column_stride);
    }
  }
}
#endif

template <class T>
void copy(int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to) {
  if (rows <= 0 || columns <= 0) return;
  if (from.column_stride != 1 || columns == 1) {
    std::swap(rows, columns);
    from = from.transposed();
    to = to.transposed();
  }
  if (from.column_stride == 1 && to.column_stride == 1) return copy_rows(Tag<T>(), rows, columns, from, to);
#if HWY_TARGET != HWY_SCALAR
  if (from.column_stride == 1 && to.row_stride == 1 && std::min(rows, columns) >= block_lanes<T>) {
    return transpose(Tag<T>(), rows, columns, from, to);
  }
#endif
  copy_elements(rows, columns, from, to);
}

template <class T>
void pack(int64_t rows, int64_t columns, Matrix<const T> from, Panels<T> to, int64_t first_column) {
  constexpr int64_t width = panel_width<T>;
  T* panel = to.data + first_column / width * to.panel_stride;
  int64_t column = 0;
  if (const int64_t inset = first_column % width; inset > 0) {
    column = std::min(columns, width - inset);
    copy<T>(rows, column, from, {panel + inset, width});
    panel += to.panel_stride;
  }
  // Contiguous rows are read in order, across all whole panels, which suits the hardware's prefetcher.
  if (const int64_t whole = (columns - column) / width; from.column_stride == 1 && whole > 0) {
    for (int64_t i = 0; i < rows; ++i) {
      const T* source = from.at(i, column).data;
      for (int64_t p = 0; p < whole; ++p, source += width) {
        ANYDNN_UNROLLED
        for (int64_t j = 0; j < width; j += lanes<T>)
          store(load(source + j), panel + p * to.panel_stride + i * width + j);
      }
    }
    column += whole * width;
    panel += whole * to.panel_stride;
  }
  for (; column < columns; column += width, panel += to.panel_stride) {
    copy<T>(rows, std::min(width, columns - column), from.at(0, column), {panel, width});
  }
}

template <class T>
void blend(int64_t rows, int64_t columns, T alpha, Matrix<const T> from, T beta, Matrix<T> to) {
  if (alpha == 1 && beta == 0) return copy(rows, columns, from, to);
  const int64_t width = to.column_stride == 1 ? lanes<T> : 1;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; j += width) {
      const int64_t count = std::min(width, columns - j);
      store_blended(hn::Mul(splat(alpha), load_first(from.at(i, j).data, count)), beta, to.at(i, j).data,
                    count);
    }
  }
}

template <class T>
bool all_finite(int64_t rows, int64_t columns, Matrix<const T> values) {
  if (values.column_stride != 1 && values.row_stride == 1)
    return all_finite(columns, rows, values.transposed());
  // A finite number less itself has no bits set, and any other gives NaN.
  Vector<T> bits = splat(T{0});
  const auto take = [&](Vector<T> some) HWY_ATTR { bits = hn::Or(bits, hn::Sub(some, some)); };
  const int64_t whole = values.column_stride == 1 ? round_down(columns, lanes<T>) : 0;
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < whole; j += lanes<T>) take(load(values.at(i, j).data));
    for (int64_t j = whole; j < columns; ++j) take(splat(*values.at(i, j).data));
  }
  return hn::AllTrue(Tag<T>(), hn::Eq(bits, splat(T{0})));
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
