#include "cpu/gemm/gemm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/gemm.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/gemm/microkernel-inl.h"
#include "cpu/gemm/packing-inl.h"

namespace anydnn::cpu::HWY_NAMESPACE {

template <class T>
constexpr Gemm<T> gemm = {lanes<T>, panel_width<T>, multiply<T>, copy<T>, pack<T>, blend<T>, all_finite<T>};

}  // namespace anydnn::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace anydnn::cpu {

template <class T>
const Gemm<T>& gemm_for(Simd simd) {
  return *ANYDNN_FOR_SIMD(simd, gemm<T>);
}

template const Gemm<float>& gemm_for(Simd);
template const Gemm<double>& gemm_for(Simd);

}  // namespace anydnn::cpu
#endif
