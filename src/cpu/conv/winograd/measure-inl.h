// The locality guard's view of a patch: each pixel's largest magnitude. Included once per target.
#if defined(ANYDNN_WINOGRAD_MEASURE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_WINOGRAD_MEASURE_INL_H
#undef ANYDNN_WINOGRAD_MEASURE_INL_H
#else
#define ANYDNN_WINOGRAD_MEASURE_INL_H
#endif

#include <algorithm>
#include <limits>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

// Pixels are taken as many at a time as a 128-bit block has lanes, which shares the work of folding them.
template <class T>
inline constexpr int pixels_at_once = std::min<int>(lanes<T>, 16 / sizeof(T));

template <class D>
HWY_INLINE auto largest_block(D /*d*/, hn::Vec<D> v) {
#if HWY_TARGET == HWY_SCALAR
  return v;
#else
  if constexpr (hn::MaxLanes(D()) <= pixels_at_once<hn::TFromD<D>>) {
    return v;
  } else {
    const hn::Half<D> half;
    return largest_block(half, hn::Max(hn::LowerHalf(half, v), hn::UpperHalf(half, v)));
  }
#endif
}

// As integers, magnitudes keep their order and NaNs come above infinity, where a floating-point maximum would
// drop them.
template <class T>
HWY_INLINE void measure_some(const T* const* patch, int64_t channels, T* largest) {
  constexpr int n = pixels_at_once<T>;
  const hn::RebindToSigned<Tag<T>> bits;
  const auto magnitude = [&](Vector<T> values) HWY_ATTR { return hn::BitCast(bits, hn::Abs(values)); };

  hn::Vec<decltype(bits)> most[n];
  ANYDNN_UNROLLED
  for (int i = 0; i < n; ++i) {
    most[i] = magnitude(channels >= lanes<T> ? load(patch[i] + channels - lanes<T>)
                                             : load_first(patch[i], channels));
  }
  for (int64_t c = 0; c + lanes<T> < channels; c += lanes<T>) {
    ANYDNN_UNROLLED
    for (int i = 0; i < n; ++i) most[i] = hn::Max(most[i], magnitude(load(patch[i] + c)));
  }

  // Each round of interleaving halves the vectors, until lane i of the last is pixel i.
  const auto infinity = magnitude(splat(std::numeric_limits<T>::infinity()));
  Vector<T> values[n];
  ANYDNN_UNROLLED
  for (int i = 0; i < n; ++i) values[i] = hn::BitCast(Tag<T>(), hn::Min(most[i], infinity));
#if HWY_TARGET != HWY_SCALAR
  ANYDNN_UNROLLED
  for (int half = n / 2; half > 0; half /= 2) {
    ANYDNN_UNROLLED
    for (int i = 0; i < half; ++i) {
      values[i] = hn::Max(hn::InterleaveLower(Tag<T>(), values[i], values[i + half]),
                          hn::InterleaveUpper(Tag<T>(), values[i], values[i + half]));
    }
  }
#endif
  const hn::CappedTag<T, n> block;
  hn::StoreU(hn::Max(largest_block(Tag<T>(), values[0]), hn::LoadU(block, largest)), block, largest);
}

// The last pixels may be measured twice, which does no harm.
template <class T>
void measure(const T* const* patch, int64_t pixels, int64_t channels, T* largest) {
  constexpr int n = pixels_at_once<T>;
  if (pixels < n) {
    const T* repeated[n];
    T results[n] = {};
    for (int i = 0; i < n; ++i) repeated[i] = patch[i % pixels];
    measure(repeated, n, channels, results);
    for (int64_t i = 0; i < pixels; ++i) largest[i] = std::max(largest[i], results[i]);
    return;
  }
  for (int64_t next = 0; next < pixels; next += n) {
    const int64_t first = std::min(next, pixels - n);
    measure_some(patch + first, channels, largest + first);
  }
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
