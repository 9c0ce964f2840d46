#include "cpu/conv/fft/kernels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>
#include <utility>

#include "cpu/conv/moderate.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/fft/kernels.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

template <class T>
constexpr int64_t point_size = 2 * lanes<T>;

template <class T>
struct Complex {
  Vector<T> re, im;
};

template <class T>
HWY_INLINE Complex<T> load_point(const T* from) {
  return {load(from), load(from + lanes<T>)};
}

template <class T>
HWY_INLINE void store_point(Complex<T> z, T* to) {
  store(z.re, to);
  store(z.im, to + lanes<T>);
}

template <class T>
HWY_INLINE Complex<T> add(Complex<T> a, Complex<T> b) {
  return {hn::Add(a.re, b.re), hn::Add(a.im, b.im)};
}

template <class T>
HWY_INLINE Complex<T> subtract(Complex<T> a, Complex<T> b) {
  return {hn::Sub(a.re, b.re), hn::Sub(a.im, b.im)};
}

template <bool conjugates_b, class T>
HWY_INLINE Complex<T> times(Complex<T> a, Complex<T> b) {
  const Vector<T> re = hn::Mul(a.re, b.re), im = hn::Mul(a.im, b.re);
  if (conjugates_b) return {hn::MulAdd(a.im, b.im, re), hn::NegMulAdd(a.re, b.im, im)};
  return {hn::NegMulAdd(a.im, b.im, re), hn::MulAdd(a.re, b.im, im)};
}

// For a block of n points, entry n / 4 + j holds the first three powers of exp(2 pi i j / n).
template <class T>
using Twiddles = std::array<std::complex<T>, 3>;

template <class T>
const Twiddles<T>* twiddles() {
  static const auto table = [] {
    std::array<Twiddles<T>, fft::max_points / 2> powers{};
    for (size_t quarter = 1; quarter < powers.size(); quarter *= 2) {
      for (size_t i = 0; i < 3 * quarter; ++i) {
        const size_t j = i / 3, turns = j * (i % 3 + 1);
        powers[quarter + j][i % 3] =
            std::polar(1.0, std::numbers::pi / 2 * static_cast<double>(turns) / static_cast<double>(quarter));
      }
    }
    return powers;
  }();
  return table.data();
}

// One radix-4 step on each block of `block` points. Forward it is decimation in frequency, and the inverse
// undoes it.
template <class T, bool is_inverse, bool turns>
void radix_4(T* points, int64_t count, int64_t block) {
  const int64_t quarter = block / 4, step = quarter * point_size<T>;
  const Twiddles<T>* const powers = twiddles<T>() + quarter;
  for (T* p = points; p < points + count * point_size<T>; p += 3 * step) {
    for (int64_t j = 0; j < quarter; ++j, p += point_size<T>) {
      const auto turned = [&](bool applies, Complex<T> z, size_t power) HWY_ATTR {
        const std::complex<T> w = powers[j][power - 1];
        return turns && applies ? times<!is_inverse>(z, Complex<T>{splat(w.real()), splat(w.imag())}) : z;
      };
      const Complex<T> a = load_point(p), b = turned(is_inverse, load_point(p + step), 1);
      const Complex<T> c = turned(is_inverse, load_point(p + 2 * step), 2),
                       d = turned(is_inverse, load_point(p + 3 * step), 3);
      const Complex<T> even = add(a, c), odd = add(b, d), near = subtract(a, c),
                       far = is_inverse ? subtract(d, b) : subtract(b, d);
      store_point(add(even, odd), p);
      store_point(turned(!is_inverse, {hn::Add(near.re, far.im), hn::Sub(near.im, far.re)}, 1), p + step);
      store_point(turned(!is_inverse, subtract(even, odd), 2), p + 2 * step);
      store_point(turned(!is_inverse, {hn::Sub(near.re, far.im), hn::Add(near.im, far.re)}, 3), p + 3 * step);
    }
  }
}

template <class T>
void radix_2(T* points, int64_t count) {
  for (T* p = points; p < points + count * point_size<T>; p += 2 * point_size<T>) {
    const Complex<T> a = load_point(p), b = load_point(p + point_size<T>);
    store_point(add(a, b), p);
    store_point(subtract(a, b), p + point_size<T>);
  }
}

// Transforms each block. Large ones go one at a time, so that their quarters are finished while in L1.
template <class T, bool is_inverse>
void transform_blocks(T* points, int64_t count, int64_t block) {
  constexpr int64_t cached_points = (16 << 10) / sizeof(T) / point_size<T>;
  if (count > std::max(block, cached_points)) {
    const int64_t some = std::max(block, cached_points);
    for (int64_t i = 0; i < count; i += some)
      transform_blocks<T, is_inverse>(points + i * point_size<T>, some, block);
    return;
  }
  if (block == 2) return radix_2(points, count);
  if (block == 4) return radix_4<T, is_inverse, false>(points, count, block);
  if (is_inverse) transform_blocks<T, is_inverse>(points, count, block / 4);
  radix_4<T, is_inverse, true>(points, count, block);
  if (!is_inverse) transform_blocks<T, is_inverse>(points, count, block / 4);
}

template <class T, bool is_inverse>
void transform(T* points, int64_t count) {
  transform_blocks<T, is_inverse>(points, count, count);
}

template <class T>
void multiply(const T* a, const T* b, T* to, int64_t count, bool adds) {
  for (int64_t i = 0; i < count * point_size<T>; i += point_size<T>) {
    const Complex<T> product = times<true>(load_point(a + i), load_point(b + i));
    store_point(adds ? add(product, load_point(to + i)) : product, to + i);
  }
}

template <class T>
void measure(const T* points, int64_t count, T* norms) {
  Complex<T> squares{splat(T{0}), splat(T{0})}, most = squares;
  for (int64_t i = 0; i < count * point_size<T>; i += point_size<T>) {
    const Complex<T> z = load_point(points + i);
    squares = {hn::MulAdd(z.re, z.re, squares.re), hn::MulAdd(z.im, z.im, squares.im)};
    most = {hn::Max(most.re, hn::Abs(z.re)), hn::Max(most.im, hn::Abs(z.im))};
  }
  HWY_ALIGN T largest[lanes<T>];
  store(hn::Max(most.re, most.im), largest);
  store(hn::Sqrt(hn::Add(squares.re, squares.im)), norms);
  for (int64_t lane = 0; lane < lanes<T>; ++lane) {
    if (!is_moderate<45>(largest[lane])) norms[lane] = std::numeric_limits<T>::infinity();
  }
}

template <class T>
void spread(const T* values, std::span<const int32_t> places, T* part) {
  for (const int32_t place : places)
    store(load(std::exchange(values, values + lanes<T>)), part + place * point_size<T>);
}

template <class T>
int64_t collect(const T* part, std::span<const int32_t> places, T scale, const T* least, T* values,
                int32_t* doubtful) {
  const Vector<T> lowest = load(least), infinity = splat(std::numeric_limits<T>::infinity());
  int64_t count = 0;
  for (size_t i = 0; i < places.size(); ++i, values += lanes<T>) {
    const Vector<T> value = hn::Mul(load(part + places[i] * point_size<T>), splat(scale)),
                    size = hn::Abs(value);
    store(value, values);
    doubtful[count] = static_cast<int32_t>(i);
    count += hn::AllTrue(Tag<T>(), hn::And(hn::Ge(size, lowest), hn::Lt(size, infinity))) ? 0 : 1;
  }
  return count;
}

template <class T>
void add_products(const T* values, std::span<const int32_t> places, const T* part, int64_t shift,
                  int64_t count, T* sum) {
  constexpr size_t chains = 4, longest = 256;
  const auto term = [&](size_t i, Vector<T> before) HWY_ATTR {
    return hn::MulAdd(load(values + i * lanes<T>),
                      load(part + ((places[i] + shift) & (count - 1)) * point_size<T>), before);
  };
  Vector<T> total = splat(T{0});
  for (size_t i = 0; i < places.size();) {
    Vector<T> sums[chains] = {splat(T{0}), splat(T{0}), splat(T{0}), splat(T{0})};
    const size_t end = std::min(places.size(), i + longest);
    for (; i + chains <= end; i += chains) {
      ANYDNN_UNROLLED
      for (size_t j = 0; j < chains; ++j) sums[j] = term(i + j, sums[j]);
    }
    for (; i < end; ++i) sums[0] = term(i, sums[0]);
    total = hn::Add(total, hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
  }
  store(hn::Add(total, load(sum)), sum);
}

template <class T>
constexpr fft::Kernels<T> kernels = {transform<T, false>, transform<T, true>, multiply<T>,    measure<T>,
                                     spread<T>,           collect<T>,         add_products<T>};

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu::fft {

template <class T>
const Kernels<T>& kernels_for(Simd simd) {
  return *ANYDNN_FOR_SIMD(simd, kernels<T>);
}

template const Kernels<float>& kernels_for(Simd);
template const Kernels<double>& kernels_for(Simd);

}  // namespace anydnn::cpu::fft
#endif
