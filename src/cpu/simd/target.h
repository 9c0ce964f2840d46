// The instruction sets, and the way from a context's choice to the code compiled for it.
//
// A file of kernels is compiled once per target by Highway, into namespace HWY_NAMESPACE. It ends with one
// ordinary function that picks a target's copy, so two contexts may use different targets side by side.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <vector>

namespace anydnn::cpu {

enum class Simd { avx512, avx2, sse4, neon, portable };
inline constexpr int simd_count = 5;

std::string_view to_string(Simd simd);

// Those that this build holds and this CPU runs, the best first.
std::vector<Simd> usable_simd();

// The best usable one if `name` is empty. Refuses one that is not usable.
Simd simd_named(std::string_view name);

}  // namespace anydnn::cpu

// A pointer to HWY_NAMESPACE::function as compiled for `simd`. Needs <hwy/highway.h>.
#define ANYDNN_FOR_SIMD(simd, function)                                                \
  std::array<decltype(HWY_CHOOSE_FALLBACK(function)), ::anydnn::cpu::simd_count>{      \
      HWY_CHOOSE_AVX3(function), HWY_CHOOSE_AVX2(function), HWY_CHOOSE_SSE4(function), \
      HWY_CHOOSE_NEON(function), HWY_CHOOSE_FALLBACK(function)}[static_cast<size_t>(simd)]
