// bf16 and f16 to and from f32, for vectors of any width. Included once per target.
//
// Highway 1.0.3 truncates to bf16, and without F16C also to f16, where it loses infinities as well.
// These round to nearest even, and keep subnormal f16 although tasks flush subnormal f32.
#if defined(ANYDNN_SIMD_HALF_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_SIMD_HALF_INL_H
#undef ANYDNN_SIMD_HALF_INL_H
#else
#define ANYDNN_SIMD_HALF_INL_H
#endif

#include <cstdint>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

// Each 16-bit element in the low half of a lane.
template <class D>
HWY_INLINE auto load_codes(D /*d*/, const uint16_t* from) {
  return hn::PromoteTo(hn::RebindToSigned<D>(), hn::LoadU(hn::Rebind<uint16_t, D>(), from));
}

template <class D>
HWY_INLINE void store_codes(D /*d*/, hn::Vec<hn::RebindToSigned<D>> codes, uint16_t* to) {
  const hn::Rebind<uint16_t, D> narrow;
  hn::StoreU(hn::DemoteTo(narrow, codes), narrow, to);
}

// Drops the low bits of a number that is not negative, rounding to nearest even.
template <int bits, class V>
HWY_INLINE V round_off(V value) {
  const hn::DFromV<V> d;
  const V is_odd = hn::And(hn::ShiftRight<bits>(value), hn::Set(d, 1));
  return hn::ShiftRight<bits>(hn::Add(hn::Add(value, is_odd), hn::Set(d, (1 << (bits - 1)) - 1)));
}

// Stores encode(the bits of the magnitude) with the value's sign. A NaN's payload is first cut down to the
// bit that makes it quiet, so that rounding cannot carry out of it.
template <class D, class Encode>
HWY_INLINE void store_encoded(D d, hn::Vec<D> values, uint16_t* to, const Encode& encode) {
  const hn::RebindToSigned<D> ints;
  const auto sign = hn::And(hn::ShiftRight<16>(hn::BitCast(ints, values)), hn::Set(ints, 0x8000));
  const auto magnitude = hn::BitCast(ints, hn::Abs(values));
  const auto is_nan = hn::Gt(magnitude, hn::Set(ints, 0x7f800000));
  store_codes(d, hn::Or(sign, encode(hn::IfThenElse(is_nan, hn::Set(ints, 0x7fc00000), magnitude))), to);
}

template <class T>
struct Plain {
  using Element = T;

  template <class D>
  static HWY_INLINE hn::Vec<D> load(D d, const T* from) {
    return hn::LoadU(d, from);
  }

  template <class D>
  static HWY_INLINE void store(D d, hn::Vec<D> values, T* to) {
    hn::StoreU(values, d, to);
  }
};

struct Bf16 {
  using Element = uint16_t;

  template <class D>
  static HWY_INLINE hn::Vec<D> load(D d, const uint16_t* from) {
    return hn::BitCast(d, hn::ShiftLeft<16>(load_codes(d, from)));
  }

  template <class D>
  static HWY_INLINE void store(D d, hn::Vec<D> values, uint16_t* to) {
    store_encoded(d, values, to, [](auto magnitude) HWY_ATTR { return round_off<16>(magnitude); });
  }
};

struct F16 {
  using Element = uint16_t;

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
  template <class D>
  static HWY_INLINE hn::Vec<D> load(D d, const uint16_t* from) {
    return hn::PromoteTo(
        d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), hn::LoadU(hn::Rebind<uint16_t, D>(), from)));
  }

  template <class D>
  static HWY_INLINE void store(D /*d*/, hn::Vec<D> values, uint16_t* to) {
    const hn::Rebind<uint16_t, D> narrow;
    hn::StoreU(hn::BitCast(narrow, hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), values)), narrow, to);
  }
#else
  // The difference between the two types' exponent biases, in the place of an f32's exponent.
  static constexpr int32_t rebias = (127 - 15) << 23;

  template <class D>
  static HWY_INLINE hn::Vec<D> load(D d, const uint16_t* from) {
    const hn::RebindToSigned<D> ints;
    const auto codes = load_codes(d, from), code = hn::And(codes, hn::Set(ints, 0x7fff));
    const auto exponent =
        hn::IfThenElse(hn::Lt(code, hn::Set(ints, 0x7c00)), hn::Set(ints, rebias), hn::Set(ints, 2 * rebias));
    const auto subnormal = hn::BitCast(ints, hn::Mul(hn::ConvertTo(d, code), hn::Set(d, 0x1p-24F)));
    const auto magnitude = hn::IfThenElse(hn::Lt(code, hn::Set(ints, 0x400)), subnormal,
                                          hn::Add(hn::ShiftLeft<13>(code), exponent));
    return hn::BitCast(d, hn::Or(magnitude, hn::ShiftLeft<16>(hn::Xor(codes, code))));
  }

  template <class D>
  static HWY_INLINE void store(D d, hn::Vec<D> values, uint16_t* to) {
    store_encoded(d, values, to, [&](auto magnitude) HWY_ATTR {
      const hn::RebindToSigned<D> ints;
      // Beside one half, an f32 counts in steps of 2^-24, as subnormal f16 do.
      const auto half = hn::Set(d, 0.5F);
      const auto subnormal =
          hn::Sub(hn::BitCast(ints, hn::Add(hn::BitCast(d, magnitude), half)), hn::BitCast(ints, half));
      const auto most = hn::IfThenElse(hn::Gt(magnitude, hn::Set(ints, 0x7f800000)), hn::Set(ints, 0x7e00),
                                       hn::Set(ints, 0x7c00));
      const auto normal = hn::Min(round_off<13>(hn::Sub(magnitude, hn::Set(ints, rebias))), most);
      return hn::IfThenElse(hn::Lt(magnitude, hn::Set(ints, rebias + (1 << 23))), subnormal, normal);
    });
  }
#endif
};

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
