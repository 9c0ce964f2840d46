// A correlation's pixels become the rows of a product a strip at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "cpu/conv/pixels.h"
#include "cpu/gemm/pairs.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu {

// Rows are addressed, and if need be copied, this many at a time, or a few times that if they are short.
inline constexpr int64_t shortest_strip = 16 * tile_rows;
// Both heights of tile divide it.
inline constexpr int64_t strip_grain = 24;

inline int64_t strip_rows_for(int64_t depth, int64_t columns) {
  return shortest_strip * std::clamp<int64_t>(192 / (depth + columns), 1, 4);
}

template <class T>
bool has_pairs(const View<T>& image) {
  return has_pairs(image.row_from(0, {}, 0)) &&
         (image.outer_stride | image.strides[0] | image.strides[1]) % 2 == 0;
}

struct Strip {
  std::span<const Run> runs;
  int64_t rows;
};

inline std::span<const Strip> strips_of(std::span<const Run> runs, int64_t strip_rows, Arena& scratch) {
  int64_t pixels = 0;
  for (const Run& run : runs) pixels += run.length;
  const int64_t count = ceil_div(pixels, strip_rows);
  Strip* const strips = scratch.take<Strip>(count);
  Run* next = scratch.take<Run>(std::ssize(runs) + count);
  Run left{};
  for (int64_t i = 0; i < count; ++i) {
    const Run* const first = next;
    const int64_t rows = Range{0, pixels}.part(i, count, strip_grain).size();
    for (int64_t wanted = rows; wanted > 0; ++next) {
      if (left.length == 0) left = std::exchange(runs, runs.subspan(1)).front();
      *next = {left.image, left.start, std::min(left.length, wanted)};
      left.start[2] += next->length;
      left.length -= next->length;
      wanted -= next->length;
    }
    strips[i] = {{first, next}, rows};
  }
  return {strips, static_cast<size_t>(count)};
}

}  // namespace anydnn::cpu
