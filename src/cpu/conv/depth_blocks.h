#pragma once

#include <algorithm>
#include <cstdint>

#include "ops/conv_geometry.h"

namespace anydnn::cpu {

// Cuts a correlation's sum into blocks of at most `longest` terms. Taps that read neighbouring pixels make a
// row. A block is some whole rows, or some taps of one row, or some channels of one tap.
// An empty sum still has its one block, which writes the output.
class DepthBlocks {
 public:
  static constexpr int64_t most_rows = 64;

  struct Block {
    Range taps, channels;
    int64_t row_taps;  // that it has of each row
  };

  DepthBlocks(const Geometry& geometry, int64_t longest)
      : all_taps_(geometry.depth() > 0 ? geometry.taps() : 0),
        all_channels_(geometry.depth() > 0 ? geometry.in_channels : 0),
        whole_row_(all_taps_ > 0 ? geometry.axes[2].adjacent_taps() : 1),
        channels_(all_channels_ > longest ? even_block(all_channels_, longest, 16)
                                          : std::max<int64_t>(all_channels_, 1)),
        row_taps_(even_block(whole_row_, all_channels_ > longest ? 1 : longest / channels_)),
        rows_(row_taps_ < whole_row_ || all_channels_ > longest
                  ? 1
                  : even_block(all_taps_ / whole_row_,
                               std::min(most_rows, longest / (whole_row_ * channels_)))),
        per_tap_(std::max<int64_t>(1, ceil_div(all_channels_, channels_))),
        per_row_(ceil_div(whole_row_, row_taps_)),
        count_(std::max<int64_t>(1, ceil_div(all_taps_ / whole_row_, rows_)) * per_row_ * per_tap_) {}

  int64_t count() const { return count_; }
  // The most that a block has.
  int64_t taps() const { return rows_ * row_taps_; }
  int64_t channels() const { return channels_; }

  Block operator[](int64_t index) const {
    const int64_t piece = index / per_tap_, first = piece / per_row_ * rows_ * whole_row_;
    const Range in_row = Range{0, whole_row_}.piece(piece % per_row_ * row_taps_, row_taps_);
    return {Range{0, all_taps_}.piece(first + in_row.begin, rows_ * in_row.size()),
            Range{0, all_channels_}.piece(index % per_tap_ * channels_, channels_), in_row.size()};
  }

 private:
  int64_t all_taps_, all_channels_, whole_row_;
  int64_t channels_, row_taps_, rows_;
  int64_t per_tap_, per_row_, count_;
};

}  // namespace anydnn::cpu
