#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/simd/target.h"

namespace anydnn::cpu {

inline constexpr int64_t cache_line_bytes = 64;
inline constexpr int64_t max_scratch_bytes = int64_t{2} << 20;

// What algorithms size their blocks by and estimate their time from.
struct Machine {
  Simd simd = Simd::portable;
  int64_t l2_bytes = 0;
  int64_t l3_bytes = 0;

  // How much of its scratch a task should plan to keep busy.
  int64_t working_bytes() const { return std::clamp<int64_t>(l2_bytes, 1 << 20, 5 << 18); }

  // Whether a pass over that much memory would leave none of it in cache for the next.
  bool overflows_cache(double bytes) const { return bytes > static_cast<double>(l3_bytes); }

  // Cost models count cycles of a nominal core, which issues two vector multiply-adds in each.
  static constexpr double cycles_per_second = 3e9;
  static constexpr double l3_bytes_per_cycle = 16;
  static constexpr double memory_bytes_per_cycle = 5;

  // To stream `bytes` through one core, from where a working set of that size would lie.
  double streaming_cycles(double bytes) const {
    const bool cached = 2 * bytes < static_cast<double>(l3_bytes);
    return bytes / (cached ? l3_bytes_per_cycle : memory_bytes_per_cycle);
  }
  double streaming_seconds(double bytes) const { return streaming_cycles(bytes) / cycles_per_second; }
};

Machine detect_machine(Simd simd);

}  // namespace anydnn::cpu
