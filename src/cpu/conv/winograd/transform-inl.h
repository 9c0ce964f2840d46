// One 1-D transform of vectors in registers. Included once per target.
// The coefficients are known when compiling, so zeros cost nothing and ones no multiplication.
#if defined(ANYDNN_WINOGRAD_TRANSFORM_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_WINOGRAD_TRANSFORM_INL_H
#undef ANYDNN_WINOGRAD_TRANSFORM_INL_H
#else
#define ANYDNN_WINOGRAD_TRANSFORM_INL_H
#endif

#include <array>
#include <utility>

#include "cpu/conv/winograd/transforms.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

using math::Transform;
using winograd::Method;

// Vectors of channels per round. They span whole cache lines, which are then fetched only once.
inline constexpr int64_t round_vectors = 4;

// Where a round's channels lie between the two passes.
template <class T>
constexpr int64_t in_buffer(int64_t row, int64_t column) {
  return (row * winograd::max_side + column) * round_vectors * lanes<T>;
}

template <int tile, int taps>
struct Matrices {
  static constexpr math::Winograd winograd{tile, taps};
  static constexpr Transform input = winograd.input(), filter = winograd.filter(),
                             output_gradient = winograd.output_gradient(), output = winograd.output(),
                             filter_gradient = winograd.filter_gradient();
};

// Finds Passes::of<tile, taps>, which is instantiated for each method that exists.
template <class Passes>
const auto& passes_for(Method method) {
  constexpr int tiles = winograd::max_side - 1;
  static constexpr auto table = []<int... i>(std::integer_sequence<int, i...>) {
    constexpr auto or_identity = [](Method some) { return some.exists() ? some : Method(); };
    return std::array{Passes::template of<or_identity({i % tiles + 1, i / tiles + 1}).tile,
                                          or_identity({i % tiles + 1, i / tiles + 1}).taps>...};
  }(std::make_integer_sequence<int, tiles * winograd::max_taps>());
  return table[static_cast<size_t>((method.taps - 1) * tiles + method.tile - 1)];
}

template <const Transform& t, bool second>
constexpr const math::Coefficients& factor = second ? t.second : t.first;

// The term to start a row's sum from: one that needs no multiplication, if there is any.
constexpr int first_term(const math::Coefficients& m, int row) {
  int first = -1;
  for (int j = 0; j < m.columns; ++j) {
    if (m.at[row][j] == 1) return j;
    if (m.at[row][j] != 0 && first < 0) first = j;
  }
  return first;
}

template <class T, const Transform& t, bool second, int row, int column = 0>
HWY_INLINE Vector<T> add_terms(Vector<T> sum, const Vector<T>* in) {
  constexpr const math::Coefficients& m = factor<t, second>;
  if constexpr (column == m.columns) {
    return sum;
  } else {
    constexpr double c = column == first_term(m, row) ? 0 : m.at[row][column];
    if constexpr (c == 1) {
      sum = hn::Add(sum, in[column]);
    } else if constexpr (c == -1) {
      sum = hn::Sub(sum, in[column]);
    } else if constexpr (c > 0) {
      sum = hn::MulAdd(splat(static_cast<T>(c)), in[column], sum);
    } else if constexpr (c < 0) {
      sum = hn::NegMulAdd(splat(static_cast<T>(-c)), in[column], sum);
    }
    return add_terms<T, t, second, row, column + 1>(sum, in);
  }
}

template <class T, const Transform& t, bool second, int row = 0>
HWY_INLINE void apply_factor(const Vector<T>* in, Vector<T>* out) {
  constexpr const math::Coefficients& m = factor<t, second>;
  if constexpr (row < m.rows) {
    constexpr int first = first_term(m, row);
    constexpr auto c = static_cast<T>(m.at[row][first]);
    out[row] = add_terms<T, t, second, row>(c == 1 ? in[first] : hn::Mul(splat(c), in[first]), in);
    apply_factor<T, t, second, row + 1>(in, out);
  }
}

// The 1-D transform of read(0), read(1), ..., given to write(0, value), write(1, value), ...
template <class T, const Transform& t, class Read, class Write>
HWY_INLINE void transform(const Read& read, const Write& write) {
  Vector<T> in[t.first.columns], middle[t.first.rows], out[t.second.rows];
  ANYDNN_UNROLLED
  for (int i = 0; i < t.first.columns; ++i) in[i] = read(i);
  apply_factor<T, t, false>(in, middle);
  apply_factor<T, t, true>(middle, out);
  ANYDNN_UNROLLED
  for (int i = 0; i < t.second.rows; ++i) write(i, out[i]);
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
