#include "cpu/conv/planes/dots.h"

#include "cpu/gemm/fetcher.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/planes/dots.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

using planes::Dots;

constexpr int most_rows = vector_registers / 8, most_columns = 5;

template <class T, int rows, int columns>
HWY_NOINLINE HWY_FLATTEN void dot_tile(const Dots<T>& dots, size_t row, size_t column) {
  Vector<T> sums[rows][columns];
  clear_tile<T>(sums);
  const T *a[rows], *b[columns];
  std::copy_n(&dots.a[row], rows, a);
  std::copy_n(&dots.b[column], columns, b);
  const auto step = [&](int64_t in_a, int64_t in_b, const auto& read) HWY_ATTR {
    Vector<T> a_part[rows];
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) a_part[i] = read(a[i] + in_a);
    ANYDNN_UNROLLED
    for (int j = 0; j < columns; ++j) {
      const Vector<T> b_part = read(b[j] + in_b);
      ANYDNN_UNROLLED
      for (int i = 0; i < rows; ++i) sums[i][j] = hn::MulAdd(a_part[i], b_part, sums[i][j]);
    }
  };
  const int64_t rest = dots.length % lanes<T>, whole = dots.length - rest;
  for (const SegmentStart& start : dots.segments) {
    for (int64_t k = 0; k < whole; k += lanes<T>)
      step(start.a + k, start.b + k, [](const T* from) HWY_ATTR { return load(from); });
    if (rest > 0)
      step(start.a + whole, start.b + whole, [&](const T* from) HWY_ATTR { return load_first(from, rest); });
  }
  ANYDNN_UNROLLED
  for (int i = 0; i < rows; ++i) {
    T* const to = dots.sums.at(static_cast<int64_t>(row) + i, static_cast<int64_t>(column)).data;
    ANYDNN_UNROLLED
    for (int j = 0; j < columns; ++j) {
      const T sum = hn::GetLane(hn::SumOfLanes(Tag<T>(), sums[i][j]));
      to[j] = dots.beta == 0 ? sum : sum + dots.beta * to[j];
    }
  }
}

template <class T>
void dot_all(const Dots<T>& dots) {
  static constexpr auto tiles = []<int... i>(std::integer_sequence<int, i...>) {
    return std::array{&dot_tile<T, i / most_columns + 1, i % most_columns + 1>...};
  }(std::make_integer_sequence<int, most_rows * most_columns>());
  const int64_t steps = std::ssize(dots.segments) * ceil_div(dots.length, lanes<T>);
  for (int64_t row = 0, rows = 0; row < std::ssize(dots.a); row += rows) {
    rows = next_share<most_rows>(std::ssize(dots.a) - row);
    for (int64_t column = 0, columns = 0; column < std::ssize(dots.b); column += columns) {
      columns = next_share<most_columns>(std::ssize(dots.b) - column);
      if (dots.fetcher != nullptr) dots.fetcher->advance(rows * columns * steps);
      tiles[static_cast<size_t>((rows - 1) * most_columns + columns - 1)](dots, static_cast<size_t>(row),
                                                                          static_cast<size_t>(column));
    }
  }
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu::planes {

template <class T>
DotKernel<T> dot_kernel_for(Simd simd) {
  return ANYDNN_FOR_SIMD(simd, dot_all<T>);
}

template DotKernel<float> dot_kernel_for<float>(Simd);
template DotKernel<double> dot_kernel_for<double>(Simd);

}  // namespace anydnn::cpu::planes
#endif
