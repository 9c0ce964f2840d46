#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu/conv/winograd/tiles.h"
#include "cpu/gemm/gemm.h"

namespace anydnn::cpu::winograd {

// Pixels that a task's next transforms will touch. With few channels those wait on memory while the products
// leave it idle, so each product fetches a slice of them.
class Lookahead {
 public:
  // The pixels under some tiles, if their `channels` lie back to back along the rows.
  template <class T>
  void add(const Tiling& tiling, Range tiles, const View<T>& image, Covering covering, int64_t channels) {
    if (image.channel_stride != 1 || image.strides[2] != channels) return;
    const Cover cover(tiling, covering);
    for (int64_t tile = tiles.begin; tile < tiles.end; tile += tiling.left_in_row(tile)) {
      const auto [n, top, left, rows, columns] =
          cover.strip(tiling, tiles.piece(tile, tiling.left_in_row(tile)));
      for (int64_t i = rows.begin; i < rows.end && !columns.empty(); ++i) {
        const T* const row = image.at(n, {0, top + i, left + columns.begin}, 0);
        add({reinterpret_cast<const std::byte*>(row),
             reinterpret_cast<const std::byte*>(row + columns.size() * channels)});
      }
    }
  }

  // A slice ends with its piece, so each piece may waste a turn.
  void spread_over(int64_t products) {
    int64_t bytes = 0;
    for (size_t i = 0; i < count_; ++i) bytes += pieces_[i].end - pieces_[i].begin;
    slice_ = ceil_div(bytes, std::max(ceil_div(products, 2), products - static_cast<int64_t>(count_)));
  }

  Upcoming next() {
    if (next_ == count_) return {};
    Piece& piece = pieces_[next_];
    const Upcoming slice{piece.begin, std::min<int64_t>(slice_, piece.end - piece.begin)};
    piece.begin += slice.bytes;
    if (piece.begin == piece.end) ++next_;
    return slice;
  }

 private:
  struct Piece {
    const std::byte *begin, *end;
  };

  // Pieces that touch are joined. What does not fit is left to be fetched on demand.
  void add(Piece piece) {
    Piece* const last = count_ > 0 ? &pieces_[count_ - 1] : nullptr;
    if (last != nullptr && piece.begin >= last->begin && piece.begin <= last->end) {
      last->end = std::max(last->end, piece.end);
    } else if (count_ < pieces_.size()) {
      pieces_[count_++] = piece;
    }
  }

  std::array<Piece, 40> pieces_;
  size_t count_ = 0, next_ = 0;
  int64_t slice_ = 0;
};

}  // namespace anydnn::cpu::winograd
