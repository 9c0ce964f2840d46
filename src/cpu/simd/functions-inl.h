// Exponentials and their kin, to within a few roundings. NaN stays NaN. Included once per target.
#if defined(ANYDNN_SIMD_FUNCTIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_SIMD_FUNCTIONS_INL_H
#undef ANYDNN_SIMD_FUNCTIONS_INL_H
#else
#define ANYDNN_SIMD_FUNCTIONS_INL_H
#endif

#include <array>
#include <limits>
#include <numbers>

#include "cpu/simd/vector-inl.h"

#include <hwy/contrib/math/math-inl.h>  // after highway.h

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V constant(double number) {
  return splat(static_cast<hn::TFromV<V>>(number));
}

// The highest power comes first. Terms are taken in pairs, which halves the chain that each result waits for.
template <class V, size_t count>
HWY_INLINE V polynomial(V x, const std::array<double, count>& coefficients) {
  const auto pair = [&](size_t i) HWY_ATTR {
    return hn::MulAdd(constant<V>(coefficients[i]), x, constant<V>(coefficients[i + 1]));
  };
  V value = count % 2 == 0 ? pair(0) : constant<V>(coefficients[0]);
  ANYDNN_UNROLLED
  for (size_t i = 2 - count % 2; i < count; i += 2) value = hn::MulAdd(value, x * x, pair(i));
  return value;
}

template <class V>
HWY_INLINE V limited(V x, V lowest, V highest) {
  // These instructions return their second operand if it is NaN.
  if (HWY_ARCH_X86 && HWY_TARGET < HWY_EMU128) return hn::Min(highest, hn::Max(lowest, x));
  return hn::IfThenElse(x < lowest, lowest, hn::IfThenElse(highest < x, highest, x));
}

// exp(x) = power * (1 + rest), with a power of two. That is 0 or infinite beyond the range of normal numbers.
template <class V>
struct Exponential {
  using T = hn::TFromV<V>;
  static constexpr bool is_single = sizeof(T) == 4;
  static constexpr int fraction_bits = std::numeric_limits<T>::digits - 1,
                       bias = std::numeric_limits<T>::max_exponent - 1;

  HWY_INLINE explicit Exponential(V x) {
    constexpr double ln2 = std::numbers::ln2, lowest = -bias * ln2, highest = (bias + 1) * ln2;
    // The high part has so few digits that its multiples are exact.
    constexpr double ln2_high = is_single ? 0x1.63p-1 : 0x1.62e42feep-1,
                     ln2_low = is_single ? ln2 - ln2_high : 0x1.a39ef35793c76p-33;
    constexpr auto taylor = [] {
      std::array<double, is_single ? 6 : 11> terms{};
      double term = 1;
      for (size_t i = 0; i < terms.size(); ++i)
        terms[terms.size() - 1 - i] = term /= static_cast<double>(i + 2);
      return terms;
    }();
    x = limited(x, constant<V>(lowest), constant<V>(highest));
    // Adding this rounds to a whole number, and leaves the power's exponent field in the lowest bits.
    const V magic = constant<V>(1.5 * static_cast<double>(int64_t{1} << fraction_bits) + bias);
    const V shifted = hn::MulAdd(x, constant<V>(std::numbers::log2e), magic), whole = shifted - magic;
    const V left = hn::NegMulAdd(whole, constant<V>(ln2_low), hn::NegMulAdd(whole, constant<V>(ln2_high), x));
    power = hn::BitCast(Tag<T>(),
                        hn::ShiftLeft<fraction_bits>(hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), shifted)));
    rest = hn::MulAdd(polynomial(left, taylor), left * left, left);
  }

  V power, rest;
};

template <class V>
HWY_INLINE V exponential(V x) {
  const Exponential<V> parts(x);
  return parts.power * (constant<V>(1) + parts.rest);
}

// For x <= 0.
template <class V>
HWY_INLINE V exponential_minus_one(V x) {
  const Exponential<V> parts(x);
  return hn::MulAdd(parts.power, parts.rest, parts.power - constant<V>(1));
}

// For x >= 0.
template <class V>
HWY_INLINE V logarithm(V x) {
  const V finite =
      hn::IfThenElse(x == constant<V>(0), constant<V>(-HUGE_VAL), hn::Log(Tag<hn::TFromV<V>>(), x));
  return hn::IfThenElse(hn::IsFinite(x), finite, x);
}

// The chance that a standard normal number exceeds t >= 0. Times exp(t^2 / 2) * (t + 4), it is so smooth in
// u = (t - 4) / (t + 4) that these, its Chebyshev interpolants for u from -1 to 0.82, are right to a
// rounding.
template <class V>
HWY_INLINE V normal_tail(V t) {
  constexpr std::array single = {-0.000160885514, 0.000127570043, 0.00157086088, -0.00347315997,
                                 -0.00751684356,  0.0603937334,   -0.186525609,  0.387137814,
                                 -0.607896474,    0.755285121};
  constexpr std::array twice = {7.7831566786993413e-9,  1.3382786816630935e-8,  -6.1689922691844833e-8,
                                -1.4990218961818606e-7, 2.4506044948522175e-7,  1.0136002030164946e-6,
                                -6.1094933340384743e-7, -5.9141570878109433e-6, 7.0817629043056534e-7,
                                3.5142054408575078e-5,  -1.9057660139754582e-6, -0.0002310942458687567,
                                0.00013334385059051888, 0.0016308183522339718,  -0.0034796923167496949,
                                -0.0075401889580804542, 0.060396574888043234,   -0.18652185795997545,
                                0.38713740074228006,    -0.60789664197188874,   0.75528513041575124};
  const V inverse = constant<V>(1) / (t + constant<V>(4)),
          u = hn::NegMulAdd(constant<V>(8), inverse, constant<V>(1));
  const V smooth = sizeof(hn::TFromV<V>) == 4 ? polynomial(u, single) : polynomial(u, twice);
  return exponential(constant<V>(-0.5) * t * t) * smooth * inverse;
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
