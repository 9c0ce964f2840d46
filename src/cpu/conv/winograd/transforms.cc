// Each 2-D transform is the same 1-D one down the columns and then along the rows, through a buffer in L1.
// The coefficients are known when compiling, so zeros cost nothing and ones no multiplication.

#include "cpu/conv/winograd/transforms.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/winograd/transforms.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/conv/winograd/measure-inl.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

using math::Transform;
using winograd::Finish;

// Vectors of channels per round. They span whole cache lines, which are then fetched only once.
constexpr int64_t round_vectors = 4;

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

template <class T, const Transform& t>
HWY_FLATTEN void to_points(const T* const* patch, Range channels, T* points, int64_t point_stride) {
  constexpr int side = t.first.columns, n = t.second.rows;
  constexpr int64_t round = round_vectors * lanes<T>;
  HWY_ALIGN T half[n][side][round];
  for (int64_t first = channels.begin; first < channels.end; first += round, points += round) {
    const int64_t count = std::min(round, channels.end - first);
    for (int column = 0; column < side; ++column) {
      const T* pixels[side];
      ANYDNN_UNROLLED
      for (int i = 0; i < side; ++i) pixels[i] = patch[i * side + column] + first;
      int64_t c = 0;
      const auto write = [&](int i, Vector<T> value) HWY_ATTR { store(value, &half[i][column][c]); };
      ANYDNN_ROLLED
      for (; c + lanes<T> <= count; c += lanes<T>) {
        transform<T, t>([&](int i) HWY_ATTR { return load(pixels[i] + c); }, write);
      }
      if (c < count)
        transform<T, t>([&](int i) HWY_ATTR { return load_first(pixels[i] + c, count - c); }, write);
    }
    for (int row = 0; row < n; ++row) {
      T* const to = points + row * n * point_stride;
      ANYDNN_ROLLED
      for (int64_t c = 0; c < count; c += lanes<T>) {
        transform<T, t>([&](int j) HWY_ATTR { return load(&half[row][j][c]); },
                        [&](int j, Vector<T> value) HWY_ATTR { store(value, to + j * point_stride + c); });
      }
    }
  }
}

template <class T, const Transform& t>
HWY_FLATTEN void from_points(const T* points, int64_t point_stride, T* const* patch, int64_t channels,
                             const Finish<T>& finish) {
  constexpr int n = t.first.columns, side = t.second.rows;
  constexpr int64_t round = round_vectors * lanes<T>;

  const Vector<T> alpha = splat(finish.alpha);
  const T beta = finish.beta;
  HWY_ALIGN T half[side][n][round];
  for (int64_t first = 0; first < channels; first += round, points += round) {
    const int64_t count = std::min(round, channels - first);
    for (int column = 0; column < n; ++column) {
      const T* const from = points + column * point_stride;
      ANYDNN_ROLLED
      for (int64_t c = 0; c < count; c += lanes<T>) {
        transform<T, t>([&](int i) HWY_ATTR { return load(from + i * n * point_stride + c); },
                        [&](int i, Vector<T> value) HWY_ATTR { store(value, &half[i][column][c]); });
      }
    }
    for (int row = 0; row < side; ++row) {
      T* pixels[side];
      ANYDNN_UNROLLED
      for (int j = 0; j < side; ++j) pixels[j] = patch[row * side + j] + first;
      int64_t c = 0;
      const auto read = [&](int j) HWY_ATTR { return load(&half[row][j][c]); };
      const auto write = [&](T old_weight, int64_t width) HWY_ATTR {
        const Vector<T> bias =
            finish.bias != nullptr ? hn::Mul(alpha, load(finish.bias + first + c)) : splat(T{0});
        transform<T, t>(read, [&](int j, Vector<T> value) HWY_ATTR {
          store_blended(hn::MulAdd(alpha, value, bias), old_weight, pixels[j] + c, width);
        });
      };
      // Apart, so that the usual cases compile without a branch per pixel.
      if (beta == 0) {
        ANYDNN_ROLLED
        for (; c + lanes<T> <= count; c += lanes<T>) write(0, lanes<T>);
      } else {
        ANYDNN_ROLLED
        for (; c + lanes<T> <= count; c += lanes<T>) write(beta, lanes<T>);
      }
      if (c < count) write(beta, count - c);
    }
  }
}

template <int tile>
struct Matrices {
  static constexpr math::Winograd winograd{tile};
  static constexpr Transform input = winograd.input(), filter = winograd.filter(),
                             output_gradient = winograd.output_gradient(), output = winograd.output(),
                             filter_gradient = winograd.filter_gradient();
};

template <class T, class M>
constexpr winograd::Transforms<T> transforms_of = {to_points<T, M::input>,
                                                   to_points<T, M::filter>,
                                                   to_points<T, M::output_gradient>,
                                                   from_points<T, M::output>,
                                                   from_points<T, M::filter_gradient>,
                                                   measure<T>};

template <class T>
constexpr std::array transforms_by_tile = {transforms_of<T, Matrices<2>>, transforms_of<T, Matrices<3>>,
                                           transforms_of<T, Matrices<4>>, transforms_of<T, Matrices<5>>,
                                           transforms_of<T, Matrices<6>>};

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu::winograd {

template <class T>
const Transforms<T>& transforms_for(Simd simd, int tile) {
  return (*ANYDNN_FOR_SIMD(simd, transforms_by_tile<T>))[static_cast<size_t>(tile - smallest_tile)];
}

template const Transforms<float>& transforms_for(Simd, int);
template const Transforms<double>& transforms_for(Simd, int);

}  // namespace anydnn::cpu::winograd
#endif
