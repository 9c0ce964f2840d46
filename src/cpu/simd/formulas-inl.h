// The formulas of src/math/ on Highway's vectors. Included once per target.
#if defined(ANYDNN_SIMD_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_SIMD_FORMULAS_INL_H
#undef ANYDNN_SIMD_FORMULAS_INL_H
#else
#define ANYDNN_SIMD_FORMULAS_INL_H
#endif

#include <hwy/highway.h>

#include "anydnn/activation.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V constant(double number) {
  return splat(static_cast<hn::TFromV<V>>(number));
}

template <class Condition, class V>
HWY_INLINE V zero_where(Condition condition, V value) {
  return hn::IfThenZeroElse(condition, value);
}

#define ANYDNN_FORMULA HWY_INLINE
#include "math/activations-inl.h"
#undef ANYDNN_FORMULA

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
