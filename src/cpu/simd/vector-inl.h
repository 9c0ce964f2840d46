// What kernels need beyond Highway's own operations. Included once per target.
#if defined(ANYDNN_SIMD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_SIMD_VECTOR_INL_H
#undef ANYDNN_SIMD_VECTOR_INL_H
#else
#define ANYDNN_SIMD_VECTOR_INL_H
#endif

#include <cstdint>

#include <hwy/highway.h>

// Before a loop of constant length over an array of vectors, which can then live in registers.
#define ANYDNN_UNROLLED _Pragma("GCC unroll 64")
// Before a short loop with a long body, where unrolling only adds code.
#define ANYDNN_ROLLED _Pragma("GCC unroll 1")

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;

// Every target that anydnn builds has vectors of a fixed size. Static, or GCC would export it.
template <class T>
static constexpr int64_t lanes = hn::MaxLanes(Tag<T>());

inline constexpr int vector_registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 32 : 16;

template <class T>
HWY_INLINE Vector<T> splat(T value) {
  return hn::Set(Tag<T>(), value);
}

template <class T>
HWY_INLINE Vector<T> load(const T* from) {
  return hn::LoadU(Tag<T>(), from);
}

template <class T>
HWY_INLINE void store(Vector<T> values, T* to) {
  hn::StoreU(values, Tag<T>(), to);
}

// Past the caches, to an aligned address. It pays only if neighbouring calls fill whole lines.
template <class T>
HWY_INLINE void stream(Vector<T> values, T* to) {
  hn::Stream(values, Tag<T>(), to);
}

template <class T>
constexpr bool can_stream(int vectors) {
  return HWY_ARCH_X86 && HWY_TARGET != HWY_SCALAR && vectors * sizeof(Vector<T>) % 64 == 0;
}

// The first `count` lanes, from 0 to all of them, then zeros. No memory is touched beyond them.
template <class T>
HWY_INLINE Vector<T> load_first(const T* from, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(Tag<T>(), static_cast<size_t>(count)), Tag<T>(), from);
#else
  if (count == lanes<T>) return load(from);
#if HWY_TARGET == HWY_AVX2
  // AMD does not promise that a masked load cannot fault on a lane that it skips, so stay within one page.
  if (reinterpret_cast<uintptr_t>(from) % 4096 <= 4096 - sizeof(Vector<T>) && count > 0) {
    return hn::MaskedLoad(hn::FirstN(Tag<T>(), static_cast<size_t>(count)), Tag<T>(), from);
  }
#endif
  HWY_ALIGN T values[lanes<T>] = {};
  ANYDNN_UNROLLED
  for (int64_t i = 0; i + 1 < lanes<T>; ++i) {
    if (i < count) values[i] = from[i];
  }
  return load(values);
#endif
}

#if HWY_TARGET != HWY_AVX3 && HWY_TARGET != HWY_SCALAR
// Fewer lanes than the vector has, as a half, a quarter and so on. Masked stores are slow on AMD's AVX2.
template <class D, class T>
HWY_INLINE void store_in_halves(D /*d*/, hn::Vec<D> values, T* to, int64_t count) {
  if constexpr (hn::MaxLanes(D()) > 1) {
    const hn::Half<D> half;
    constexpr int64_t width = hn::MaxLanes(hn::Half<D>());
    auto rest = hn::LowerHalf(half, values);
    if ((count & width) != 0) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, values);
      to += width;
    }
    store_in_halves(half, rest, to, count);
  }
}
#endif

template <class T>
HWY_INLINE void store_first(Vector<T> values, T* to, int64_t count) {
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(values, hn::FirstN(Tag<T>(), static_cast<size_t>(count)), Tag<T>(), to);
#else
  if (count == lanes<T>) return store(values, to);
#if HWY_TARGET != HWY_SCALAR
  store_in_halves(Tag<T>(), values, to, count);
#endif
#endif
}

// Stores values + beta * what was there, which is not read if beta is 0.
template <class T>
HWY_INLINE void store_blended(Vector<T> values, T beta, T* to, int64_t count) {
  store_first(beta == 0 ? values : hn::MulAdd(splat(beta), load_first(to, count), values), to, count);
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
