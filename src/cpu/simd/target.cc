#include "cpu/simd/target.h"

#include <fmt/format.h>
#include <hwy/targets.h>

#include "core/errors.h"
#include "core/text.h"

namespace anydnn::cpu {
namespace {

struct Target {
  std::string_view name;
  int64_t highway_bits;
};

constexpr std::array<Target, simd_count> targets = {{{"avx512", HWY_AVX3},
                                                     {"avx2", HWY_AVX2},
                                                     {"sse4", HWY_SSE4},
                                                     {"neon", HWY_NEON},
                                                     {"portable", HWY_EMU128 | HWY_SCALAR}}};

}  // namespace

std::string_view to_string(Simd simd) { return targets[static_cast<size_t>(simd)].name; }

std::vector<Simd> usable_simd() {
  // The baseline and the portable target run anywhere, whatever the Highway library was itself built with.
  const int64_t usable =
      (hwy::SupportedTargets() | HWY_STATIC_TARGET | HWY_EMU128 | HWY_SCALAR) & HWY_TARGETS;
  std::vector<Simd> result;
  for (size_t i = 0; i < targets.size(); ++i) {
    if ((targets[i].highway_bits & usable) != 0) result.push_back(static_cast<Simd>(i));
  }
  return result;
}

Simd simd_named(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Simd simd : usable_simd()) {
    if (name.empty() || name == to_string(simd)) return simd;
    known.push_back(to_string(simd));
  }
  fail(ErrorCode::not_supported, "context: the SIMD target is '{}', but this build on this CPU has {}.",
       printable(name), fmt::join(known, ", "));
}

}  // namespace anydnn::cpu
