// The microkernel, and the loops that cover a Product with its tiles. Included once per target.
#if defined(ANYDNN_GEMM_MICROKERNEL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_GEMM_MICROKERNEL_INL_H
#undef ANYDNN_GEMM_MICROKERNEL_INL_H
#else
#define ANYDNN_GEMM_MICROKERNEL_INL_H
#endif

#include <array>
#include <utility>

#include "cpu/gemm/gemm.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

// Sums take three quarters of the registers; the rest hold a row of B and an element of A.
inline constexpr int panel_vectors = vector_registers / 8;

template <class T>
inline constexpr int64_t panel_width = panel_vectors * lanes<T>;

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

HWY_INLINE void prefetch(uintptr_t address) {
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(performance-no-int-to-ptr)
}

template <class T, int rows, int vectors>
HWY_INLINE void write_tile(const Product<T>& p, int64_t row, int64_t column,
                           Vector<T> (&sums)[rows][vectors]) {
  if (p.bias != nullptr) {
    ANYDNN_UNROLLED
    for (int v = 0; v < vectors; ++v) {
      const Vector<T> bias = load(p.bias + column + v * lanes<T>);
      ANYDNN_UNROLLED
      for (int i = 0; i < rows; ++i) sums[i][v] = hn::Add(sums[i][v], bias);
    }
  }
  if (p.alpha != 1) {
    const Vector<T> alpha = splat(p.alpha);
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) {
      ANYDNN_UNROLLED
      for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Mul(sums[i][v], alpha);
    }
  }

  T* const* c_rows = p.c_rows + row;
  const int64_t offset = p.c_offset + column;
  const int64_t last_lanes = p.columns - column - (vectors - 1) * lanes<T>;
  const T beta = p.beta;
  if (HWY_UNLIKELY(last_lanes < lanes<T>)) {
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) {
      ANYDNN_UNROLLED
      for (int v = 0; v < vectors; ++v) {
        store_blended(sums[i][v], beta, c_rows[i] + offset + v * lanes<T>,
                      v + 1 < vectors ? lanes<T> : last_lanes);
      }
    }
    return;
  }
  const auto write_whole = [&](auto reads) HWY_ATTR {
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) {
      T* c = c_rows[i] + offset;
      ANYDNN_UNROLLED
      for (int v = 0; v < vectors; ++v, c += lanes<T>) {
        store(reads ? hn::MulAdd(splat(beta), load(c), sums[i][v]) : sums[i][v], c);
      }
    }
  };
  beta == 0 ? write_whole(std::false_type()) : write_whole(std::true_type());
}

template <class T, int rows, int vectors>
HWY_INLINE void multiply_step(const T* const (&a)[rows], int64_t k, const T* b,
                              Vector<T> (&sums)[rows][vectors]) {
  Vector<T> b_row[vectors];
  ANYDNN_UNROLLED
  for (int v = 0; v < vectors; ++v) b_row[v] = load(b + v * lanes<T>);
  ANYDNN_UNROLLED
  for (int i = 0; i < rows; ++i) {
    const Vector<T> a_element = splat(a[i][k]);
    ANYDNN_UNROLLED
    for (int v = 0; v < vectors; ++v) sums[i][v] = hn::MulAdd(a_element, b_row[v], sums[i][v]);
  }
}

template <class T, int rows, int vectors>
HWY_FLATTEN void microkernel(const Product<T>& p, int64_t row, int64_t column, const T* b,
                             Prefetch& upcoming) {
  Vector<T> sums[rows][vectors];
  ANYDNN_UNROLLED
  for (int i = 0; i < rows; ++i) {
    ANYDNN_UNROLLED
    for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Zero(Tag<T>());
    ANYDNN_UNROLLED
    for (int64_t j = 0; j < vectors * lanes<T>; j += cache_line_bytes / sizeof(T)) {
      __builtin_prefetch(p.c_rows[row + i] + p.c_offset + column + j, 1);
    }
  }

  const int64_t depth = p.depth, a_step = p.a_step, b_step = p.b_step;
  Prefetch ahead = upcoming;
  for (int64_t segment = 0; segment < p.segments; ++segment) {
    const T* a[rows];
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) a[i] = p.a_rows[segment * p.rows + row + i];
    int64_t k = p.a_offset;
    const auto step = [&]() HWY_ATTR {
      multiply_step<T>(a, k, b, sums);
      k += a_step;
      b += b_step;
      // Or the compiler hoists the next step's loads and addresses, and runs out of registers.
      asm volatile("" : "+r"(k), "+r"(b) : : "memory");
    };
    for (int64_t turns = depth / 2; turns > 0; --turns) {
      ANYDNN_UNROLLED
      for (int line = 0; line < vectors; line += 2, ahead.address += ahead.step) prefetch(ahead.address);
      step();
      step();
    }
    if (depth % 2 != 0) step();
  }
  upcoming.address = ahead.address;
  write_tile(p, row, column, sums);
}

// Row by row, so that six rows of A stay in L1 while the panels of B stream past.
template <class T>
void multiply(const Product<T>& p) {
  static constexpr auto kernels = []<int... i>(std::integer_sequence<int, i...>) {
    return std::array{&microkernel<T, i / panel_vectors + 1, i % panel_vectors + 1>...};
  }(std::make_integer_sequence<int, tile_rows * panel_vectors>());

  Prefetch ahead{};
  const Upcoming* next = p.upcoming.data();
  for (int64_t row = 0, rows = 0; row < p.rows; row += rows) {
    // Fewer than four rows cannot keep the multipliers busy, so the last tiles share what is left.
    const int64_t left = p.rows - row;
    rows = left <= tile_rows ? left : left <= 2 * tile_rows ? (left + 1) / 2 : left <= 14 ? 5 : tile_rows;
    const T* b = p.b.data;
    for (int64_t column = 0; column < p.columns; column += panel_width<T>, b += p.b.panel_stride) {
      while (ahead.address >= ahead.end) {
        ahead = next != p.upcoming.data() + p.upcoming.size() ? Prefetch::over(*next++) : Prefetch::idle(&p);
      }
      const int64_t vectors = std::min<int64_t>(panel_vectors, ceil_div(p.columns - column, lanes<T>));
      kernels[static_cast<size_t>((rows - 1) * panel_vectors + vectors - 1)](p, row, column, b, ahead);
    }
  }
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
