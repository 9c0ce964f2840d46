#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cpu/conv/correlation.h"
#include "cpu/conv/depth_blocks.h"
#include "cpu/conv/strips.h"

namespace anydnn::cpu {

// Points the rows of A at the input under each tap, or at a copy of it.
//
// A copy has channels last and zeros for padding. So each row of taps reads one stretch of it, and with few
// channels makes one segment where the input itself would make several that are too short.
template <class T>
class InputRows {
 public:
  InputRows(const Gemm<T>& gemm, bool pairs, const Correlation<T>& c, const DepthBlocks& blocks,
            int64_t strip_rows, Arena& scratch)
      : gemm_(gemm),
        c_(c),
        per_float_(pairs ? 2 : 1),
        copy_(reads_in_place()
                  ? nullptr
                  : scratch.take<T>(strip_rows * blocks.taps() * pitch_for(blocks.channels(), 1))),
        rows_(scratch.take<const T*>((copy_ == nullptr ? blocks.taps() : 1) * strip_rows)),
        starts_(scratch.take<SegmentStart>(DepthBlocks::most_rows)),
        zeros_(scratch.take<T>(blocks.channels())) {
    std::fill_n(zeros_, blocks.channels(), T{0});
  }

  void aim(Product<T>& product, const Strip& strip, const DepthBlocks::Block& block) const {
    product.rows = strip.rows;
    product.a_rows = rows_;
    copy_ == nullptr ? point_in_place(product, strip, block) : point_at_copy(product, strip, block);
  }

  // The hardware keeps up with one pass over rows that lie in order.
  bool wants_fetching(Range columns) const {
    return copy_ != nullptr || columns.size() > gemm_.panel_width || c_.geometry.in_channels > longest_sum<T>;
  }

  // What the last stride of taps reads, which the strips before have not.
  void fetch(Fetcher& fetcher, const Strip& strip, const DepthBlocks::Block& block) const {
    const auto& [depth, height, width] = c_.geometry.axes;
    const int64_t rows = std::min(height.stride, height.taps), columns = std::min(width.stride, width.taps);
    for (int64_t i = 0; i < rows * columns; ++i) {
      const int64_t tap = block.taps.end - 1 - i / columns * width.taps - i % columns;
      if (tap < block.taps.begin) return;
      walk_tap(
          c_.geometry, c_.input, strip.runs, c_.geometry.tap(tap), block.channels.begin,
          [&](int64_t, int64_t count, const Stored<const T>& pixels) {
            fetcher.add(count, block.channels.size(), pixels);
          },
          [](int64_t, int64_t) {});
    }
  }

 private:
  bool reads_in_place() const {
    constexpr int64_t shortest_segment = 16;
    const View<const T>& input = c_.input;
    const int64_t channels = c_.geometry.in_channels;
    // The pixels of a narrow group may all fall into the same few sets of the cache.
    const bool is_crowded =
        channels <= shortest_segment && input.strides[2] * element_bytes<T>(input.storage) % 1024 == 0;
    if ((channels < shortest_segment * per_float_ || is_crowded) && c_.geometry.taps() > 1) return false;
    return per_float_ == 1 ? input.has_rows() : has_pairs(input) && channels % 2 == 0;
  }

  // From one pixel of the copy to the next, in floats. Pixels that share no segment avoid each other's cache
  // sets.
  int64_t pitch_for(int64_t channels, int64_t row_taps) const {
    const int64_t floats = ceil_div(channels, per_float_);
    return row_taps == 1 && floats > 4 * gemm_.lanes ? spread_stride<T>(floats) : floats;
  }

  void point_in_place(Product<T>& product, const Strip& strip, const DepthBlocks::Block& block) const {
    const T** rows = rows_;
    for (int64_t tap = block.taps.begin; tap < block.taps.end; ++tap, rows += product.rows) {
      walk_tap(
          c_.geometry, c_.input, strip.runs, c_.geometry.tap(tap), block.channels.begin,
          [&](int64_t row, int64_t count, const Stored<const T>& pixels) {
            gemm_.point(rows + row, count, pixels.matrix().data,
                        per_float_ == 1 ? pixels.row_stride : pixels.row_stride / 2);
          },
          [&](int64_t row, int64_t count) { std::fill_n(rows + row, count, zeros_); });
    }
    product.segments = block.taps.size();
    product.depth = block.channels.size() / per_float_;
  }

  void point_at_copy(Product<T>& product, const Strip& strip, const DepthBlocks::Block& block) const {
    const auto& [depth, height, width] = c_.geometry.axes;
    const int64_t joined = block.row_taps, pitch = pitch_for(block.channels.size(), joined);
    // Windows that overlap share their pixels. Those with gaps between them are copied a tap at a time.
    const bool overlap = width.stride <= joined;
    const int64_t window_step = (overlap ? width.stride : joined) * pitch;
    const T** rows = rows_;
    T* to = copy_;
    product.starts = starts_;
    product.segments = 0;
    product.depth = joined * ceil_div(block.channels.size(), per_float_);
    for (int64_t first = block.taps.begin; first < block.taps.end; first += joined) {
      const Point tap = c_.geometry.tap(first);
      starts_[product.segments] = {to - copy_, product.segments * product.depth * product.b_step};
      ++product.segments;
      for (const Run& run : strip.runs) {
        const Point corner{depth.input_at(run.start[0], tap[0]), height.input_at(run.start[1], tap[1]),
                           width.input_at(run.start[2], tap[2])};
        const int64_t size = (run.length - 1) * window_step + joined * pitch,
                      span = (run.length - 1) * width.stride + joined;
        const bool has_row = depth.holds(corner[0]) && height.holds(corner[1]);
        if (!has_row || corner[2] < 0 || corner[2] + span > width.input ||
            block.channels.size() % per_float_ != 0)
          std::fill_n(to, size, T{0});
        if (has_row && overlap) copy_pixels(run.image, corner, 1, span, block.channels, {to, pitch});
        for (int64_t j = 0; has_row && !overlap && j < joined; ++j) {
          copy_pixels(run.image, {corner[0], corner[1], corner[2] + j}, width.stride, run.length,
                      block.channels, {to + j * pitch, window_step});
        }
        if (first == block.taps.begin)
          gemm_.point(std::exchange(rows, rows + run.length), run.length, to, window_step);
        to += size;
      }
    }
  }

  // Those of `count` pixels, `step` apart along the width, that are not padding.
  void copy_pixels(int64_t image, Point first, int64_t step, int64_t count, Range channels,
                   Matrix<T> to) const {
    const Range real = steps_inside(first[2], step, count, c_.geometry.axes[2].input);
    if (real.empty()) return;
    first[2] += real.begin * step;
    gemm_.copy(real.size(), channels.size(),
               c_.input.row_from(image, first, channels.begin, real.size() > 1 ? step : 0),
               {reinterpret_cast<std::byte*>(to.at(real.begin, 0).data), to.row_stride * per_float_, 1,
                per_float_ == 1 ? Storage::native : Storage::bf16});
  }

  const Gemm<T>& gemm_;
  const Correlation<T>& c_;
  int64_t per_float_;  // elements of the input in each of A's
  T* copy_;
  const T** rows_;
  SegmentStart* starts_;
  T* zeros_;
};

}  // namespace anydnn::cpu
