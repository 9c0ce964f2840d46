#include "cpu/gemm/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/gemm.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/gemm/microkernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

struct Floats {
  template <class V>
  static HWY_INLINE V multiply_add(V a, V b, V sum) {
    return hn::MulAdd(a, b, sum);
  }
};

template <class T>
constexpr Core<T> core = {lanes<T>, panel_width<T>, multiply<T, Floats>};

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

template <class T>
Gemm<T> gemm_for(Simd simd) {
  return {*ANYDNN_FOR_SIMD(simd, core<T>), moves_for<T>(simd)};
}

template Gemm<float> gemm_for(Simd);
template Gemm<double> gemm_for(Simd);

}  // namespace anydnn::cpu
#endif
