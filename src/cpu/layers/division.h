// How the reduction engine divides its elements among tasks and tiles.
#pragma once

#include <cstdint>

#include "cpu/layers/grouping.h"
#include "cpu/layers/tiles.h"

namespace anydnn::cpu {

// Tiles lie over the data in whichever of two ways reads it in order.
enum class Orientation {
  across,  // each column is a channel and each row a position, as in NHWC
  along,   // each row is a channel, as in NCHW
};

inline constexpr int64_t max_columns = 512, max_tile_rows = 64;
inline constexpr size_t coefficient_count = 5;

// Channels make teams, which are whole bundles, and positions make chunks. Neither follows the threads.
struct Division {
  // `memory` is for what chunks share.
  Division(const NestOperands& tensors, const Grouping& grouping, int64_t memory);

  int64_t elements() const { return channels.elements() * positions.elements(); }
  int64_t teams() const {
    return channels.elements() == 0 ? 0 : channels.elements() / line * ceil_div(line, team);
  }
  Range chunk(int64_t index) const { return Range{0, positions.elements()}.part(index, chunks, max_lanes); }

  Range team_at(int64_t index) const {
    const int64_t per_line = ceil_div(line, team), first = index / per_line * line;
    return Range{first, first + line}.piece(first + index % per_line * team, team);
  }

  // Each chunk's totals, and the coefficients.
  int64_t shared_bytes() const {
    return (3 * chunks + int64_t{coefficient_count}) * Arena::bytes_for<double>(channels.elements());
  }

  Nest channels, positions;
  Orientation orientation = Orientation::across;
  int64_t line;       // of evenly spaced channels, which no team leaves
  int64_t team = 1;   // at most
  int64_t width = 1;  // the most channels of a tile
  // Across few channels, so many positions share a row, so that 3 fill vectors as well as 64.
  int64_t fold = 1;
  int64_t chunks = 1;

 private:
  bool reads_best_along() const;
  void choose_fold();
};

}  // namespace anydnn::cpu
