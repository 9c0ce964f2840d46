// Copying matrices, transposing and converting them on the way. Included once per target.
//
// A ragged edge is covered by one more whole vector that overlaps the one before, and a matrix too small for
// that by narrower vectors, so nothing outside either matrix is touched.
#if defined(ANYDNN_GEMM_COPY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_GEMM_COPY_INL_H
#undef ANYDNN_GEMM_COPY_INL_H
#else
#define ANYDNN_GEMM_COPY_INL_H
#endif

#include <algorithm>
#include <cstdlib>

#include "cpu/gemm/matrix.h"
#include "cpu/simd/half-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

// Shuffles are cheap within 128-bit blocks.
template <class T>
inline constexpr int64_t block_lanes = 16 / sizeof(T);

// Whether the matrix is better walked down its columns than along its rows.
template <class T>
bool runs_down(const Stored<T>& matrix) {
  return matrix.column_stride != 1 && matrix.row_stride == 1;
}

// Calls visit(rows, columns, block) for parts of a matrix, with room for each in L1.
template <class T, class Visit>
HWY_NOINLINE void for_each_block(int64_t rows, int64_t columns, const Visit& visit) {
  constexpr int64_t size = 8192 / sizeof(T), line = cache_line_bytes / sizeof(T);
  HWY_ALIGN T block[size];
  const int64_t height = std::min(rows, std::max(2 * line, size / round_up(columns, line) / line * line));
  const int64_t width = std::min(round_up(columns, line), round_down(size / height, line));
  for (int64_t i = 0; i < rows; i += height) {
    for (int64_t j = 0; j < columns; j += width) {
      visit(Range{0, rows}.piece(i, height), Range{0, columns}.piece(j, width), Matrix<T>{block, width});
    }
  }
}

// From and To are formats of simd/half-inl.h. Both matrices have contiguous rows, unless D has one lane.
template <class From, class To, class D>
void copy_rows(D d, int64_t rows, int64_t columns, Matrix<const typename From::Element> from,
               Matrix<typename To::Element> to) {
  constexpr int64_t width = hn::MaxLanes(D());
  if constexpr (width > 1) {
    if (columns < width) return copy_rows<From, To>(hn::Half<D>(), rows, columns, from, to);
  }
  const int64_t last = columns - width, from_step = width > 1 ? 1 : from.column_stride,
                to_step = width > 1 ? 1 : to.column_stride;
  for (int64_t i = 0; i < rows; ++i, from.data += from.row_stride, to.data += to.row_stride) {
    for (int64_t j = 0; j < last; j += width)
      To::store(d, From::load(d, from.data + j * from_step), to.data + j * to_step);
    To::store(d, From::load(d, from.data + last * from_step), to.data + last * to_step);
  }
}

// Any strides, as vectors of `Lane` if both matrices have contiguous rows.
template <class Lane, class From, class To, class T>
void copy_alike(int64_t rows, int64_t columns, const Stored<const T>& from, const Stored<T>& to) {
  const auto source = from.template matrix<const typename From::Element>();
  const auto target = to.template matrix<typename To::Element>();
  if (from.column_stride == 1 && to.column_stride == 1) {
    const bool is_dense = from.row_stride == columns && to.row_stride == columns;
    return copy_rows<From, To>(Tag<Lane>(), is_dense ? 1 : rows, is_dense ? rows * columns : columns, source,
                               target);
  }
  // The inner loop is the longer one if the other is very short, and otherwise the one with the nearer
  // elements.
  const auto spread = [](int64_t a, int64_t b) { return std::max(std::abs(a), std::abs(b)); };
  const bool by_rows = std::min(rows, columns) < 8 ? columns >= rows
                                                   : spread(from.column_stride, to.column_stride) <=
                                                         spread(from.row_stride, to.row_stride);
  by_rows ? copy_rows<From, To>(hn::CappedTag<Lane, 1>(), rows, columns, source, target)
          : copy_rows<From, To>(hn::CappedTag<Lane, 1>(), columns, rows, source.transposed(),
                                target.transposed());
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

// Transposes the square that each 128-bit block of these vectors makes.
template <class T, class D>
HWY_INLINE void transpose_within_blocks(D d, hn::Vec<D>* v) {
  constexpr int64_t n = block_lanes<T>;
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
}

// A vector's worth of rows by one block of columns. The loads put each block in its place.
template <class T, class D>
HWY_INLINE void transpose_piece(D d, const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  constexpr int64_t n = block_lanes<T>;
  hn::Vec<D> v[n];
  ANYDNN_UNROLLED
  for (int64_t i = 0; i < n; ++i) v[i] = load_blocks(d, from + i * from_stride, n * from_stride);
  transpose_within_blocks<T>(d, v);
  ANYDNN_UNROLLED
  for (int64_t i = 0; i < n; ++i) hn::StoreU(v[i], d, to + i * to_stride);
}

// With vectors as wide as a cache line, a whole square reads each line once, even if the rows evict each
// other.
template <class T, class D>
HWY_INLINE void transpose_square(D d, const T* from, int64_t from_stride, T* to, int64_t to_stride) {
  constexpr int64_t n = block_lanes<T>;
  hn::Vec<D> v[4 * n];
  ANYDNN_UNROLLED
  for (int64_t i = 0; i < 4 * n; ++i) v[i] = hn::LoadU(d, from + i * from_stride);
  ANYDNN_UNROLLED
  for (int64_t i = 0; i < 4; ++i) transpose_within_blocks<T>(d, v + i * n);
  ANYDNN_UNROLLED
  for (int64_t i = 0; i < n; ++i) {
    const auto write = [&](int64_t block, hn::Vec<D> a, hn::Vec<D> b) HWY_ATTR {
      hn::StoreU(hn::OddEvenBlocks(hn::SwapAdjacentBlocks(b), a), d, to + (block * n + i) * to_stride);
      hn::StoreU(hn::OddEvenBlocks(b, hn::SwapAdjacentBlocks(a)), d, to + ((block + 1) * n + i) * to_stride);
    };
    write(0, hn::ConcatLowerLower(d, v[2 * n + i], v[i]), hn::ConcatLowerLower(d, v[3 * n + i], v[n + i]));
    write(2, hn::ConcatUpperUpper(d, v[2 * n + i], v[i]), hn::ConcatUpperUpper(d, v[3 * n + i], v[n + i]));
  }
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
    int64_t column = 0;
    if constexpr (height == 4 * width) {
      for (; column + height <= columns; column += height) {
        transpose_square(d, from.data + i * from.row_stride + column, from.row_stride,
                         to.data + column * to.column_stride + i, to.column_stride);
      }
    }
    for (; column < columns; column += width) {
      const int64_t j = std::min(column, columns - width);
      transpose_piece(d, from.data + i * from.row_stride + j, from.row_stride,
                      to.data + j * to.column_stride + i, to.column_stride);
    }
  }
}
#endif

template <class T>
void copy(int64_t rows, int64_t columns, const Stored<const T>& from, const Stored<T>& to);

// Into contiguous rows, from rows of one value or of every other element.
template <class T>
void copy_rows_of_stride(int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to) {
  if (from.column_stride == 0 && columns == lanes<T>) {
    for (int64_t i = 0; i < rows; ++i)
      store(splat(from.data[i * from.row_stride]), to.data + i * to.row_stride);
    return;
  }
  for (int64_t i = 0; i < rows; ++i) {
    const T* const source = from.at(i, 0).data;
    T* const target = to.at(i, 0).data;
    for (int64_t j = 0; j < columns; j += lanes<T>) {
      const int64_t count = std::min(lanes<T>, columns - j);
      Vector<T> values = splat(source[j * from.column_stride]);
#if HWY_TARGET != HWY_SCALAR
      if (from.column_stride == 2) {
        const int64_t span = 2 * count - 1, low = std::min(span, lanes<T>);
        values = load_first(source + 2 * j, low);
        values = hn::ConcatEven(Tag<T>(), span > low ? load_first(source + 2 * j + low, span - low) : values,
                                values);
      }
#endif
      store_first(values, target + j, count);
    }
  }
}

#if HWY_TARGET == HWY_AVX3
// From contiguous rows into every other element. Only here is a masked store fast.
template <class T>
void copy_to_every_other(int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to) {
  const hn::RebindToSigned<Tag<T>> integers;
  const auto lane = hn::Iota(integers, 0);
  const auto doubled = hn::IndicesFromVec(Tag<T>(), hn::ShiftRight<1>(lane));
  const auto even = hn::Not(hn::RebindMask(Tag<T>(), hn::TestBit(lane, hn::Set(integers, 1))));
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; j += lanes<T> / 2) {
      const int64_t count = std::min(lanes<T> / 2, columns - j);
      hn::BlendedStore(hn::TableLookupLanes(load_first(from.at(i, j).data, count), doubled),
                       hn::And(even, hn::FirstN(Tag<T>(), static_cast<size_t>(2 * count))), Tag<T>(),
                       to.at(i, j).data);
    }
  }
}
#endif

template <class T>
HWY_INLINE void copy_in_two_steps(int64_t rows, int64_t columns, const Stored<const T>& from,
                                  const Stored<T>& to) {
  for_each_block<T>(rows, columns, [&](Range down, Range across, Matrix<T> block) {
    copy<T>(down.size(), across.size(), from.at(down.begin, across.begin), block);
    copy<T>(down.size(), across.size(), block, to.at(down.begin, across.begin));
  });
}

// At least one side is a half type. Only f32 is transposed, so a side that runs the other way takes a second
// step.
template <class T>
void convert(int64_t rows, int64_t columns, const Stored<const T>& from, const Stored<T>& to) {
  const bool widens = from.storage != Storage::native;
  const Stored<const T> half = widens ? from : Stored<const T>(to);
  if (runs_down(half)) return convert(columns, rows, from.transposed(), to.transposed());
  if (half.column_stride == 1 && (from.column_stride != 1 || to.column_stride != 1) && columns > 1)
    return copy_in_two_steps(rows, columns, from, to);
  if (from.storage == to.storage)
    return copy_alike<uint16_t, Plain<uint16_t>, Plain<uint16_t>>(rows, columns, from, to);
  const auto with = [&]<class Half>(Half) {
    widens ? copy_alike<T, Half, Plain<T>>(rows, columns, from, to)
           : copy_alike<T, Plain<T>, Half>(rows, columns, from, to);
  };
  half.storage == Storage::bf16 ? with(Bf16()) : with(F16());
}

template <class T>
void copy(int64_t rows, int64_t columns, const Stored<const T>& from, const Stored<T>& to) {
  if (rows <= 0 || columns <= 0) return;
  if (columns == 1 && rows > 1) return copy(1, rows, from.transposed(), to.transposed());
  if constexpr (std::is_same_v<T, float>) {
    if (from.storage != Storage::native || to.storage != Storage::native)
      return convert(rows, columns, from, to);
  }
  const bool repeats = from.column_stride == 0 && to.column_stride == 1;
  if (from.column_stride != 1 && rows > 1 && !repeats &&
      (from.row_stride == 1 || (from.row_stride == 2 && from.column_stride > 2))) {
    return copy(columns, rows, from.transposed(), to.transposed());
  }
  if ((from.column_stride == 0 || from.column_stride == 2) && columns >= block_lanes<T>) {
    if (to.column_stride == 1) return copy_rows_of_stride(rows, columns, from.matrix(), to.matrix());
    if (to.row_stride == 1 && rows >= block_lanes<T>) return copy_in_two_steps(rows, columns, from, to);
  }
#if HWY_TARGET == HWY_AVX3
  if (from.column_stride == 1 && to.column_stride == 2 && to.row_stride != 1 && columns >= block_lanes<T>)
    return copy_to_every_other(rows, columns, from.matrix(), to.matrix());
#endif
#if HWY_TARGET != HWY_SCALAR
  if (from.column_stride == 1 && to.column_stride != 1 && to.row_stride == 1 &&
      std::min(rows, columns) >= block_lanes<T>) {
    return transpose(Tag<T>(), rows, columns, from.matrix(), to.matrix());
  }
#endif
  copy_alike<T, Plain<T>, Plain<T>>(rows, columns, from, to);
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
