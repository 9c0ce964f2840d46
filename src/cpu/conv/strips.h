// How a correlation's input and output become the rows of a product: a strip of pixels at a time, and for the
// input one block of the sum at a time.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "cpu/conv/correlation.h"
#include "cpu/conv/depth_blocks.h"
#include "cpu/conv/pixels.h"
#include "cpu/gemm/pairs.h"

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

  // What the last row of taps reads, which the strips before have not.
  void fetch(Fetcher& fetcher, const Strip& strip, const DepthBlocks::Block& block) const {
    if (block.taps.empty()) return;
    walk_tap(
        c_.geometry, c_.input, strip.runs, c_.geometry.tap(block.taps.end - 1), block.channels.begin,
        [&](int64_t, int64_t count, const Stored<const T>& pixels) {
          fetcher.add(count, block.channels.size(), pixels);
        },
        [](int64_t, int64_t) {});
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

// Points the rows of C at the output's pixels, or at a copy in which the blocks of the sum add up.
template <class T>
class OutputRows {
 public:
  OutputRows(const Gemm<T>& gemm, bool pairs, const Destination<T>& output, int64_t columns, int64_t blocks,
             int64_t strip_rows, Arena& scratch)
      : gemm_(gemm),
        output_(output),
        narrows_(pairs && blocks == 1 && output.beta == 0 && !output.needs_completing() &&
                 has_pairs(output.image)),
        blocks_(blocks),
        stage_(terms_per_stage(blocks)),
        pitch_(spread_stride<T>(columns)),
        slot_size_(strip_rows * pitch_),
        slots_(blocks == 1 || blocks > stage_ ? 1 : std::max<int64_t>(1, most_copied / slot_size_)),
        copy_(narrows_ || (output.image.has_rows() && blocks <= stage_)
                  ? nullptr
                  : scratch.take<T>(slots_ * slot_size_)),
        total_(blocks > stage_ ? scratch.take<T>(slot_size_) : nullptr),
        rows_(scratch.take<T*>(strip_rows)) {}

  // How many strips may be part of the way through their sums. Each packing of the filter serves that many.
  int64_t strips_at_once() const { return copy_ == nullptr || blocks_ == 1 ? max_elements : slots_; }

  void aim(Product<T>& product, const Strip& strip, int64_t index, Range columns, int64_t block) const {
    product.c_rows = rows_;
    product.streams = blocks_ == 1 && output_.streams(columns.begin, columns.size());
    product.narrows = narrows_;
    product.beta = block % stage_ != 0 ? 1 : copy_ == nullptr ? output_.beta : 0;
    if (copy_ != nullptr) return point(0, strip.rows, slot(index));
    int64_t row = 0;
    for (const Run& run : strip.runs) {
      const Matrix<T> pixels = output_.image.row_from(run.image, run.start, columns.begin).matrix();
      point(row, run.length, {pixels.data, narrows_ ? pixels.row_stride / 2 : pixels.row_stride});
      row += run.length;
    }
  }

  // The microkernel fetches what it writes itself.
  void fetch(Fetcher& fetcher, const Strip& strip, Range columns, int64_t block) const {
    if (block + 1 < blocks_) return;
    for (const Run& run : strip.runs) {
      if (copy_ != nullptr || narrows_) fetch_box(fetcher, box_of(run, columns), output_.image);
      if (output_.z.present()) fetch_box(fetcher, box_of(run, columns), output_.z);
    }
  }

  // After each product.
  void finish(const Strip& strip, int64_t index, Range columns, int64_t block) const {
    const bool is_last = block + 1 == blocks_;
    if (total_ != nullptr && (is_last || (block + 1) % stage_ == 0)) {
      gemm_.blend(strip.rows, columns.size(), 1, slot(index), block < stage_ ? 0 : 1, {total_, pitch_});
    }
    if (!is_last || (copy_ == nullptr && !output_.needs_completing())) return;
    T* values = total_ != nullptr ? total_ : slot(index).data;
    for (const Run& run : strip.runs) {
      const Box box = box_of(run, columns);
      if (copy_ == nullptr) {
        output_.complete(gemm_, box, output_.image);
      } else {
        output_.write(gemm_, box, View<T>::holding(box, {.strides = {0, 0, pitch_}}, values));
        values += run.length * pitch_;
      }
    }
  }

 private:
  static constexpr int64_t most_copied = (448 << 10) / sizeof(T);

  Matrix<T> slot(int64_t index) const { return {copy_ + index % slots_ * slot_size_, pitch_}; }

  void point(int64_t first_row, int64_t count, Matrix<T> to) const {
    gemm_.point(rows_ + first_row, count, to.data, to.row_stride);
  }

  const Gemm<T>& gemm_;
  const Destination<T>& output_;
  bool narrows_;  // the microkernel writes bf16 itself
  int64_t blocks_, stage_, pitch_, slot_size_, slots_;
  T *copy_, *total_;
  T** rows_;
};

}  // namespace anydnn::cpu
