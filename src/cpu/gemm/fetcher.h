#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "cpu/gemm/matrix.h"

namespace anydnn::cpu {

// Any address will do. Locality 2 asks for L2, and 3 for L1, which a busy memory system is slower to ignore.
template <int locality>
[[gnu::always_inline]] inline void prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, locality);
}

// The element may lie outside of any tensor.
template <class T>
[[gnu::always_inline]] inline void prefetch_ahead(const T* from, int64_t elements) {
  prefetch<3>(reinterpret_cast<uintptr_t>(from) + static_cast<uintptr_t>(elements) * sizeof(T));
}

// Parts of tensors that a task will touch next. Copies and transforms wait on memory while products leave it
// idle, so the products fetch these, a few lines between any two tiles.
class Fetcher {
 public:
  // A matrix, `repeats` times over at intervals of `repeat_stride` elements.
  // What is scattered, or finds no room here, is left to be fetched on demand.
  template <class T>
  void add(int64_t rows, int64_t columns, Stored<T> matrix, int64_t repeats = 1, int64_t repeat_stride = 0) {
    if (columns == 1 || (rows > 1 && std::abs(matrix.row_stride) < std::abs(matrix.column_stride))) {
      std::swap(rows, columns);
      matrix = matrix.transposed();
    }
    const int64_t size = element_bytes<T>(matrix.storage), step = matrix.column_stride * size;
    if (rows <= 0 || columns <= 0 || repeats <= 0 || step <= 0 || step > cache_line_bytes ||
        count_ == pieces_.size())
      return;
    Piece piece{reinterpret_cast<uintptr_t>(matrix.data),
                columns * step,
                {rows, repeats},
                {matrix.row_stride * size, repeat_stride * size}};
    if (repeats > 1 && (rows == 1 || std::abs(piece.strides[1]) < std::abs(piece.strides[0]))) {
      std::swap(piece.counts[0], piece.counts[1]);
      std::swap(piece.strides[0], piece.strides[1]);
    }
    // Stretches with less than a line between them are one.
    for (int level = 0;
         level < 2 && piece.strides[0] >= 0 && piece.strides[0] < piece.bytes + cache_line_bytes; ++level) {
      piece = {piece.start,
               piece.bytes + (piece.counts[0] - 1) * piece.strides[0],
               {piece.counts[1], 1},
               {piece.strides[1], 0}};
    }
    pieces_[count_++] = piece;
    lines_ += piece.counts[0] * piece.counts[1] *
              ceil_div(piece.bytes + static_cast<int64_t>(piece.start % cache_line_bytes), cache_line_bytes);
  }

  // Sets the pace, by the work that will be reported to advance().
  void spread_over(double work) {
    pace_ = static_cast<int64_t>(static_cast<double>(lines_ << pace_bits) / std::max(work, 1.0));
  }

  // What kernels are given, so that they can skip one with nothing to do.
  Fetcher* or_null() { return lines_ > 0 ? this : nullptr; }

  [[gnu::always_inline]] void advance(int64_t work) {
    owed_ += pace_ * work;
    int64_t lines = owed_ >> pace_bits;
    owed_ -= lines << pace_bits;
    while (lines > 0 && (address_ < end_ || next_stretch())) {
      uintptr_t address = address_;
      for (const uintptr_t end = end_; address < end && lines > 0; address += cache_line_bytes, --lines)
        prefetch<3>(address);
      address_ = address;
    }
  }

 private:
  static constexpr int pace_bits = 20;

  struct Piece {
    uintptr_t start;
    int64_t bytes;
    std::array<int64_t, 2> counts, strides;
  };

  bool next_stretch() {
    if (current_ == count_) return false;
    const Piece& piece = pieces_[current_];
    const uintptr_t start =
        piece.start + static_cast<uintptr_t>(inner_ * piece.strides[0] + outer_ * piece.strides[1]);
    address_ = start - start % cache_line_bytes;
    end_ = start + static_cast<uintptr_t>(piece.bytes);
    if (++inner_ < piece.counts[0]) return true;
    inner_ = 0;
    if (++outer_ < piece.counts[1]) return true;
    outer_ = 0;
    ++current_;
    return true;
  }

  std::array<Piece, 48> pieces_;
  size_t count_ = 0, current_ = 0;
  int64_t inner_ = 0, outer_ = 0, lines_ = 0;
  uintptr_t address_ = 0, end_ = 0;
  int64_t pace_ = 0, owed_ = 0;  // in fractions of a line
};

}  // namespace anydnn::cpu
