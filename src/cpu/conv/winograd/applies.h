#pragma once

#include <algorithm>
#include <optional>

#include "cpu/conv/job.h"
#include "cpu/conv/winograd/tiling.h"

namespace anydnn::cpu::winograd {

// The refusal, if the job is not one for Winograd whatever the tile.
inline std::optional<Offer> refusal(const ConvJob& job) {
  constexpr int64_t most_phases = 16;
  const auto overlaps = [](const Axis& axis) {
    return axis.taps > axis.stride / std::gcd(axis.stride, axis.dilation);
  };
  if (job.math == Math::strict) return decline("strict math allows no transforms");
  if (!overlaps(job.forward.axes[1]) && !overlaps(job.forward.axes[2]))
    return decline("needs windows that overlap");
  if (job.is_empty()) return decline("needs an input that is not empty");
  if (job.is_backward() && phase_count(job.forward) > most_phases)
    return decline("needs a stride of at most {} phases", most_phases);
  return {};
}

// Likewise for one correlation of it.
inline std::optional<Offer> refusal(const ConvJob& job, const Tiling& tiling, int tile) {
  // The promised accuracy is at risk if the running sum over the blocks of channels is long, and the more so
  // the more points there are. Likewise if most taps lie over padding, where they add to the error but not
  // the result.
  const int64_t side = std::max(tiling.height.method.side(), tiling.width.method.side());
  const int64_t most_channels = side == max_side ? 2048 : 4096;
  const auto is_mostly_padding = [](const AxisTiling& along) {
    return along.axis.input < (along.axis.taps - 1) * along.axis.dilation + 1;
  };
  const int64_t largest = std::max(tiling.height.method.tile, tiling.width.method.tile);
  if (largest < tile) return decline("would take tiles of {}", largest);
  if (side > 6 && (is_mostly_padding(tiling.height) || is_mostly_padding(tiling.width)))
    return decline("needs a map at least as large as the filter");
  if (tiling.terms > max_terms)
    return decline("cuts a filter into at most {} pieces, got {}", max_terms, tiling.terms);
  if (job.direction != Direction::backward_filter && tiling.channels() > most_channels) {
    return decline("sums at most {} channels over its pieces, got {}", most_channels, tiling.channels());
  }
  return {};
}

inline std::string describe(const Tiling& tiling) {
  const Method down = tiling.height.method, across = tiling.width.method;
  return fmt::format("{}F({}x{}, {}x{})", tiling.terms > 1 ? fmt::format("{} times ", tiling.terms) : "",
                     down.tile, across.tile, down.taps, across.taps);
}

}  // namespace anydnn::cpu::winograd
