// The microkernel, and the loops that cover a Product with its tiles. Included once per target.
#if defined(ANYDNN_GEMM_MICROKERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_GEMM_MICROKERNEL_INL_H
#undef ANYDNN_GEMM_MICROKERNEL_INL_H
#else
#define ANYDNN_GEMM_MICROKERNEL_INL_H
#endif

#include <array>
#include <utility>

#include "cpu/gemm/fetcher.h"
#include "cpu/gemm/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

// A stretch of memory to prefetch, `step` bytes further for each turn of the microkernel's loop.
struct Prefetch {
  uintptr_t address, end, step;

  static Prefetch over(const Upcoming& memory) {
    const auto start = reinterpret_cast<uintptr_t>(memory.data);
    return {start, start + static_cast<uintptr_t>(memory.bytes), cache_line_bytes};
  }
  // Cheaper than a branch in the loop.
  static Prefetch idle(const void* cached) { return {reinterpret_cast<uintptr_t>(cached), UINTPTR_MAX, 0}; }
};

// `Arithmetic::multiply_add(a, b, sum)` is the one operation that differs between element types.
template <class T, class Arithmetic, int rows, int vectors>
HWY_INLINE void multiply_step(const T* const (&a)[rows], int64_t k, const T* b,
                              Vector<T> (&sums)[rows][vectors]) {
  Vector<T> b_row[vectors];
  ANYDNN_UNROLLED
  for (int v = 0; v < vectors; ++v) b_row[v] = load(b + v * lanes<T>);
  ANYDNN_UNROLLED
  for (int i = 0; i < rows; ++i) {
    const Vector<T> a_element = splat(a[i][k]);
    ANYDNN_UNROLLED
    for (int v = 0; v < vectors; ++v) sums[i][v] = Arithmetic::multiply_add(a_element, b_row[v], sums[i][v]);
  }
}

template <class T, class Arithmetic, bool prefetches, int rows, int vectors>
HWY_INLINE void compute_tile(const Product<T>& p, int64_t row, int64_t column, const T* const panel,
                             Prefetch& upcoming) {
  Vector<T> sums[rows][vectors];
  clear_tile<T>(sums);
  if (p.fetches_c) {
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) {
      ANYDNN_UNROLLED
      for (int64_t j = 0; j < vectors * lanes<T>; j += cache_line_bytes / sizeof(T)) {
        __builtin_prefetch(p.c_rows[row + i] + p.c_offset + column + j, 1);
      }
    }
  }

  const int64_t depth = p.depth, a_step = p.a_step, b_step = p.b_step;
  Prefetch ahead = upcoming;
  const T* b = panel;
  const T* a[rows] = {};
  const auto point_at = [&](int64_t segment) HWY_ATTR {
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) a[i] = p.a_rows[segment * p.rows + row + i];
  };
  for (int64_t segment = 0; segment < p.segments; ++segment) {
    if (segment == 0 || p.starts == nullptr) point_at(segment);
    int64_t k = p.a_offset;
    if (p.starts != nullptr) {
      k += p.starts[segment].a;
      b = panel + p.starts[segment].b;
    }
    const auto step = [&]() HWY_ATTR {
      multiply_step<T, Arithmetic>(a, k, b, sums);
      k += a_step;
      b += b_step;
      // Or the compiler hoists the next step's loads and addresses, and runs out of registers.
      asm volatile("" : "+r"(k), "+r"(b) : : "memory");
    };
    for (int64_t turns = depth / 2; turns > 0; --turns) {
      ANYDNN_UNROLLED
      for (int line = 0; line < vectors && prefetches; line += 2, ahead.address += ahead.step)
        prefetch<2>(ahead.address);
      step();
      step();
    }
    if (depth % 2 != 0) step();
  }
  upcoming.address = ahead.address;
  write_tile<T, Arithmetic>(p, row, column, sums);
}

template <class T, class Arithmetic, int rows, int vectors>
HWY_FLATTEN void microkernel(const Product<T>& p, int64_t row, int64_t column, const T* panel,
                             Prefetch& upcoming) {
  compute_tile<T, Arithmetic, true, rows, vectors>(p, row, column, panel, upcoming);
}

// A narrow tile is over so soon that calling it would show. Returns the rows that it has done.
template <class T, class Arithmetic, int rows, int vectors>
HWY_NOINLINE HWY_FLATTEN int64_t multiply_narrow(const Product<T>& p) {
  Prefetch idle = Prefetch::idle(&p);
  const int64_t work = rows * vectors * p.depth * p.segments;
  int64_t row = 0;
  for (; row + 2 * rows <= p.rows || row + rows == p.rows; row += rows) {
    if (p.fetcher != nullptr) p.fetcher->advance(work);
    compute_tile<T, Arithmetic, false, rows, vectors>(p, row, 0, p.b.data, idle);
  }
  return row;
}

// Likewise for one of few rows, which takes two panels at once if they adjoin. Returns the columns done.
template <class T, class Arithmetic, int rows, int vectors>
HWY_NOINLINE HWY_FLATTEN int64_t multiply_flat(const Product<T>& p) {
  Prefetch idle = Prefetch::idle(&p);
  const int64_t work = rows * vectors * p.depth * p.segments;
  int64_t column = 0;
  for (; column + vectors * lanes<T> <= p.columns; column += vectors * lanes<T>) {
    if (p.fetcher != nullptr) p.fetcher->advance(work);
    compute_tile<T, Arithmetic, false, rows, vectors>(p, 0, column, p.b.data + column, idle);
  }
  return column;
}

// Row by row, so that a few rows of A stay in L1 while the panels of B stream past.
template <class T, class Arithmetic>
void multiply(const Product<T>& p) {
  static constexpr auto kernels = []<int... i>(std::integer_sequence<int, i...>) {
    return std::array{&microkernel<T, Arithmetic, i % tile_rows + 1, i / tile_rows + 1>...};
  }(std::make_integer_sequence<int, tile_rows * panel_vectors>());
  // It takes eight sums to hide the latency of two multipliers.
  static constexpr std::array tall_kernels = {&microkernel<T, Arithmetic, 7, 1>,
                                              &microkernel<T, Arithmetic, 8, 1>};

  Prefetch ahead{};
  const Upcoming* next = p.upcoming.data();
  int64_t row = 0;
  if (p.columns <= panel_width<T> / 2 && p.upcoming[0].bytes == 0) {
    row = p.columns <= lanes<T> ? multiply_narrow<T, Arithmetic, 8, 1>(p)
                                : multiply_narrow<T, Arithmetic, 8, panel_vectors / 2>(p);
  }
  int64_t first = 0;
  const bool adjoin = p.b.panel_stride == panel_width<T>;
  if (row == 0 && p.rows <= 2 && adjoin) {
    first = p.rows == 1 ? multiply_flat<T, Arithmetic, 1, 8>(p)
                        : multiply_flat<T, Arithmetic, 2, 2 * panel_vectors>(p);
  }
  for (int64_t rows = 0; row < p.rows; row += rows) {
    rows = p.columns <= lanes<T> ? next_share<8>(p.rows - row) : next_share<tile_rows>(p.rows - row);
    const T* b = p.b.data + first;
    for (int64_t column = first, vectors = 0; column < p.columns; column += vectors * lanes<T>) {
      while (ahead.address >= ahead.end) {
        ahead = next != p.upcoming.data() + p.upcoming.size() ? Prefetch::over(*next++) : Prefetch::idle(&p);
      }
      const int64_t left = ceil_div(p.columns - column, lanes<T>);
      vectors =
          adjoin && !p.streams ? next_share<panel_vectors>(left) : std::min<int64_t>(panel_vectors, left);
      if (p.fetcher != nullptr) p.fetcher->advance(rows * vectors * p.depth * p.segments);
      const auto kernel = rows > tile_rows
                              ? tall_kernels[static_cast<size_t>(rows - tile_rows - 1)]
                              : kernels[static_cast<size_t>((vectors - 1) * tile_rows + rows - 1)];
      kernel(p, row, column, b, ahead);
      b += adjoin ? vectors * lanes<T> : p.b.panel_stride;
    }
  }
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
