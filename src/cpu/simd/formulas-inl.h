// The formulas of src/math/ on Highway's vectors. Included once per target.
#if defined(ANYDNN_SIMD_FORMULAS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_SIMD_FORMULAS_INL_H
#undef ANYDNN_SIMD_FORMULAS_INL_H
#else
#define ANYDNN_SIMD_FORMULAS_INL_H
#endif

#include <hwy/highway.h>

#include "cpu/simd/functions-inl.h"
#include "math/nonlinearity.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

template <class V>
HWY_INLINE V magnitude(V value) {
  return hn::Abs(value);
}

template <class Condition, class V>
HWY_INLINE V choose(Condition condition, V if_so, V otherwise) {
  return hn::IfThenElse(condition, if_so, otherwise);
}

template <class Condition, class V>
HWY_INLINE V zero_where(Condition condition, V value) {
  return hn::IfThenZeroElse(condition, value);
}

#define ANYDNN_FORMULA HWY_INLINE
#include "math/activations-inl.h"
#undef ANYDNN_FORMULA

// Any activation behind a call for each vector. Its backward() takes x.
struct AnyActivation {
  Nonlinearity activation;

  template <class V>
  HWY_NOINLINE V forward(V x) const {
    with_activation(activation, [&](auto function) HWY_ATTR { x = function.forward(x); });
    return x;
  }
  template <class V>
  HWY_NOINLINE V backward(V x, V dy) const {
    with_activation(activation, [&](auto function) HWY_ATTR { dy = gradient_at(function, x, dy); });
    return dy;
  }
};

// For kernels that are too large to be compiled for every activation. Each function's backward() takes x.
template <class Visit>
HWY_INLINE void with_fused_activation(Nonlinearity activation, const Visit& visit) {
  if (activation.kind == ActivationKind::identity) return visit(Identity());
  if (activation.kind == ActivationKind::relu) return visit(Relu());
  if (activation.kind == ActivationKind::swish) return visit(Swish{activation.coefficient});
  visit(AnyActivation{activation});
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
