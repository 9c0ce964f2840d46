#include "cpu/layers/division.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <numeric>

namespace anydnn::cpu {

Division::Division(const NestOperands& tensors, const Grouping& grouping, int64_t memory)
    : channels(nest_over(tensors, grouping.channel_axes)),
      positions(nest_over(tensors, grouping.position_axes)),
      line(grouping.channels_per_sample > 0 ? grouping.channels_per_sample : channels[0].size) {
  constexpr int64_t task_elements = 16 << 10, cached_elements = 64 << 10;
  constexpr int64_t chunk_positions = 256, narrowest = 256;
  constexpr int64_t most_tasks = 32, enough_tasks = 16;
  if (channels.elements() == 0) return;
  const int64_t tasks = std::clamp<int64_t>(elements() / task_elements, 1, most_tasks),
                bundle = grouping.bundle;
  const int64_t grain = std::lcm(bundle, max_lanes) <= max_columns ? std::lcm(bundle, max_lanes) : bundle;

  if (reads_best_along()) {
    orientation = Orientation::along;
    // A team should still be in L2 when it is applied, yet be read in stretches of some length.
    const int64_t run = std::max<int64_t>(1, positions[0].size);
    const int64_t wanted =
        std::min({tile_elements / run, cached_elements / std::max<int64_t>(1, positions.elements()),
                  channels.elements() / tasks});
    width = std::clamp(std::max(wanted, 256 / run), int64_t{1}, max_tile_rows);
    // Teams that start on a word of the mask share neither it nor a cache line.
    const int64_t aligned = std::lcm(bundle, 32 / std::gcd(run, 32));
    if (aligned <= max_tile_rows && aligned * run <= tile_elements / 2)
      width = round_down(std::max(width, aligned), aligned);
    team = even_block(line, width, width % aligned == 0 ? aligned : bundle);
  } else {
    width = max_columns;
    team = even_block(line, width, grain);
  }

  if (teams() < enough_tasks) {
    // A power of two shares out evenly among the usual numbers of threads.
    const int64_t wanted = std::min(tasks / teams(), positions.elements() / chunk_positions);
    chunks = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(wanted, 1))));
    while (chunks > 1 && shared_bytes() > memory) chunks /= 2;
  }
  // Narrow teams come last, because pieces of rows prefetch badly.
  while (orientation == Orientation::across && 2 * teams() * chunks < std::min(tasks, enough_tasks) &&
         team >= 2 * std::max(narrowest, grain))
    team = round_up(team / 2, grain);
  team = std::min(team, line);
  if (orientation == Orientation::across) choose_fold();
}

// Very short rows are not worth their sums across lanes; transposing costs less.
bool Division::reads_best_along() const {
  if (channels.elements() == 1) return true;
  return std::abs(positions[0].strides[0]) < std::abs(channels[0].strides[0]) &&
         positions[0].size >= max_lanes / 2;
}

void Division::choose_fold() {
  constexpr int64_t shortest_row = 64;
  const auto follows = [&](int64_t position, int64_t channel) { return position == line * channel; };
  if (team != line || line > max_columns / 2 ||
      !std::ranges::equal(positions[0].strides, channels[0].strides, follows))
    return;
  const int64_t whole_vectors = std::lcm(line, max_lanes);
  fold = round_up(shortest_row, whole_vectors <= max_columns ? whole_vectors : line) / line;
}

}  // namespace anydnn::cpu
