#include "cpu/runtime/machine.h"

#include <algorithm>

#include "core/os.h"

namespace anydnn::cpu {
namespace {

constexpr int64_t KiB = 1024, MiB = 1024 * KiB;

int64_t plausible(size_t reported, int64_t usual, int64_t least, int64_t most) {
  return reported == 0 ? usual : std::clamp(static_cast<int64_t>(reported), least, most);
}

}  // namespace

Machine detect_machine(Simd simd) {
  const os::CacheSizes caches = os::cache_sizes();
  return {.simd = simd,
          .l2_bytes = plausible(caches.l2, 512 * KiB, 256 * KiB, max_scratch_bytes),
          .l3_bytes = plausible(caches.l3, 8 * MiB, 4 * MiB, 256 * MiB)};
}

}  // namespace anydnn::cpu
