// A tile of sums in registers: its shape, and its way out to C. Included once per target.
#if defined(ANYDNN_GEMM_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_GEMM_TILE_INL_H
#undef ANYDNN_GEMM_TILE_INL_H
#else
#define ANYDNN_GEMM_TILE_INL_H
#endif

#include <type_traits>

#include "cpu/gemm/gemm.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

// Sums take three quarters of the registers; the rest hold a row of B and an element of A.
inline constexpr int panel_vectors = vector_registers / 8;

template <class T>
inline constexpr int64_t panel_width = panel_vectors * lanes<T>;

// The next tile's rows. A small tile cannot keep the multipliers busy, so the last tiles share what is left.
template <int64_t most>
HWY_INLINE int64_t next_share(int64_t left) {
  return left <= most ? left : left <= 2 * most ? (left + 1) / 2 : left <= 3 * most - 3 ? most - 1 : most;
}

template <class T, int rows, int vectors>
HWY_INLINE void clear_tile(Vector<T> (&sums)[rows][vectors]) {
  ANYDNN_UNROLLED
  for (int i = 0; i < rows; ++i) {
    ANYDNN_UNROLLED
    for (int v = 0; v < vectors; ++v) sums[i][v] = hn::Zero(Tag<T>());
  }
}

template <class T, int rows, int vectors>
HWY_INLINE void apply_affine(const Product<T>& p, int64_t row, int64_t column,
                             Vector<T> (&sums)[rows][vectors]) {
  const auto update = [&](const auto& with, const auto& operand) HWY_ATTR {
    ANYDNN_UNROLLED
    for (int v = 0; v < vectors; ++v) {
      ANYDNN_UNROLLED
      for (int i = 0; i < rows; ++i) sums[i][v] = with(sums[i][v], operand(i, v));
    }
  };
  const auto update_from = [&](const auto& with, const T* array) HWY_ATTR {
    p.affine_is_by_row
        ? update(with, [&](int i, int) HWY_ATTR { return splat(array[row + i]); })
        : update(with, [&](int, int v) HWY_ATTR { return load(array + column + v * lanes<T>); });
  };
  const auto times = [](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Mul(a, b); };
  if (p.affine.gains != nullptr) {
    update_from(times, p.affine.gains);
  } else if (p.affine.alpha != 1) {
    update(times, [&](int, int) HWY_ATTR { return splat(p.affine.alpha); });
  }
  if (p.affine.bias != nullptr)
    update_from([](Vector<T> a, Vector<T> b) HWY_ATTR { return hn::Add(a, b); }, p.affine.bias);
}

template <class T, class Arithmetic, int rows, int vectors>
HWY_INLINE void write_tile(const Product<T>& p, int64_t row, int64_t column,
                           Vector<T> (&sums)[rows][vectors]) {
  apply_affine(p, row, column, sums);

  T* const* const c_rows = p.c_rows + row;
  const int64_t offset = p.c_offset + column, last_lanes = p.columns - column - (vectors - 1) * lanes<T>;
  const T beta = p.beta;
  if constexpr (requires { Arithmetic::store_narrowed; }) {
    if (p.narrows) {
      ANYDNN_UNROLLED
      for (int i = 0; i < rows; ++i) {
        auto* const c = reinterpret_cast<uint16_t*>(c_rows[i]) + offset;
        ANYDNN_UNROLLED
        for (int v = 0; v < vectors; ++v)
          Arithmetic::store_narrowed(sums[i][v], c + v * lanes<T>, v + 1 < vectors ? lanes<T> : last_lanes);
      }
      return;
    }
  }
  if (can_stream<T>(vectors) && p.streams) {
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) {
      T* const c = c_rows[i] + offset;
      ANYDNN_UNROLLED
      for (int v = 0; v < vectors; ++v) stream(sums[i][v], c + v * lanes<T>);
    }
    return;
  }
  const auto write = [&](auto reads, int64_t last) HWY_ATTR {
    ANYDNN_UNROLLED
    for (int i = 0; i < rows; ++i) {
      T* c = c_rows[i] + offset;
      ANYDNN_UNROLLED
      for (int v = 0; v + 1 < vectors; ++v, c += lanes<T>)
        store(reads ? hn::MulAdd(splat(beta), load(c), sums[i][v]) : sums[i][v], c);
      const Vector<T> sum = sums[i][vectors - 1];
      if (last >= lanes<T>) {
        store(reads ? hn::MulAdd(splat(beta), load(c), sum) : sum, c);
      } else {
        store_first(reads ? hn::MulAdd(splat(beta), load_first(c, last), sum) : sum, c, last);
      }
    }
  };
  if (HWY_LIKELY(last_lanes >= lanes<T>)) {
    beta == 0 ? write(std::false_type(), lanes<T>) : write(std::true_type(), lanes<T>);
  } else {
    beta == 0 ? write(std::false_type(), last_lanes) : write(std::true_type(), last_lanes);
  }
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
