// How a correlation's input and output become the rows of a product: a strip of pixels at a time, and for the
// input one block of the sum at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <utility>

#include "cpu/conv/correlation.h"
#include "cpu/conv/pixels.h"
#include "cpu/gemm/gemm.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu {

// Rows are addressed, and if need be transposed, this many at a time.
inline constexpr int64_t strip_rows = 16 * tile_rows;

// The sum is cut into blocks of whole taps, or of some channels of one tap.
// An empty sum still has its one block, which writes the output.
struct DepthBlocks {
  static constexpr int64_t most_taps = 64;

  DepthBlocks(const Geometry& geometry, int64_t longest)
      : all_taps{0, geometry.depth() > 0 ? geometry.taps() : 0},
        all_channels{0, geometry.depth() > 0 ? geometry.in_channels : 0},
        channels(all_channels.end > longest ? even_block(all_channels.end, longest, 16)
                                            : std::max<int64_t>(all_channels.end, 1)),
        taps(all_channels.end > longest ? 1
                                        : even_block(all_taps.end, std::min(most_taps, longest / channels))),
        per_tap(std::max<int64_t>(1, ceil_div(all_channels.end, channels))),
        count(std::max<int64_t>(1, ceil_div(all_taps.end, taps)) * per_tap) {}

  Range taps_of(int64_t block) const { return all_taps.piece(block / per_tap * taps, taps); }
  Range channels_of(int64_t block) const { return all_channels.piece(block % per_tap * channels, channels); }

  Range all_taps, all_channels;
  int64_t channels, taps, per_tap, count;
};

// Calls visit(runs, rows) for consecutive strips of at most strip_rows pixels.
void for_each_strip(std::span<const Run> runs, const auto& visit) {
  std::array<Run, strip_rows> strip;
  size_t count = 0;
  int64_t rows = 0;
  for (Run run : runs) {
    while (run.length > 0) {
      const int64_t taken = std::min(run.length, strip_rows - rows);
      strip[count++] = {run.image, run.start, taken};
      run.start[2] += taken;
      run.length -= taken;
      if ((rows += taken) < strip_rows) continue;
      visit(std::span<const Run>(strip).first(std::exchange(count, 0)), std::exchange(rows, 0));
    }
  }
  if (rows > 0) visit(std::span<const Run>(strip).first(count), rows);
}

// If the rows lie back to back, those of the next strip most likely follow them.
template <class T>
Upcoming rows_after(const T* const* rows, int64_t count, int64_t length) {
  if (rows[count - 1] != rows[0] + (count - 1) * length) return {};
  return {rows[0] + count * length, count * length * static_cast<int64_t>(sizeof(T))};
}

// Points the rows of A at the input under each tap, or at a contiguous copy of it.
template <class T>
class InputRows {
 public:
  InputRows(const Gemm<T>& gemm, const Correlation<T>& c, const DepthBlocks& blocks, Arena& scratch)
      : gemm_(gemm),
        c_(c),
        blocks_(blocks),
        stride_(spread_stride<T>(blocks.taps * blocks.channels)),
        rows_(scratch.take<const T*>(blocks.taps * strip_rows)),
        zeros_(scratch.take<T>(blocks.channels)),
        copy_(reads_in_place(c) ? nullptr : scratch.take<T>(strip_rows * stride_)) {
    std::fill_n(zeros_, blocks.channels, T{0});
  }

  Product<T> aimed(Product<T> product, std::span<const Run> strip, int64_t rows, int64_t block) const {
    const Range taps = blocks_.taps_of(block), channels = blocks_.channels_of(block);
    product.rows = rows;
    product.a_rows = rows_;
    copy_ == nullptr ? point_in_place(product, strip, taps, channels)
                     : point_at_copy(product, strip, taps, channels);
    return product;
  }

 private:
  // Very short segments cost the microkernel more than a copy that joins them.
  static bool reads_in_place(const Correlation<T>& c) {
    return c.input.channel_stride == 1 && (c.geometry.in_channels > 4 || c.geometry.taps() == 1);
  }

  void point_in_place(Product<T>& product, std::span<const Run> strip, Range taps, Range channels) const {
    const T** rows = rows_;
    for (int64_t tap = taps.begin; tap < taps.end; ++tap, rows += product.rows) {
      walk_tap(
          c_.geometry, c_.input, strip, c_.geometry.tap(tap), channels.begin,
          [&](int64_t row, int64_t count, Matrix<const T> pixels) {
            for (int64_t i = 0; i < count; ++i) rows[row + i] = pixels.data + i * pixels.row_stride;
          },
          [&](int64_t row, int64_t count) { std::fill_n(rows + row, count, zeros_); });
    }
    product.segments = taps.size();
    product.depth = channels.size();
    if (taps.size() == 1) product.upcoming[0] = rows_after(rows_, product.rows, product.depth);
  }

  void point_at_copy(Product<T>& product, std::span<const Run> strip, Range taps, Range channels) const {
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      const Matrix<T> to{copy_ + (tap - taps.begin) * channels.size(), stride_};
      walk_tap(
          c_.geometry, c_.input, strip, c_.geometry.tap(tap), channels.begin,
          [&](int64_t row, int64_t count, Matrix<const T> pixels) {
            gemm_.copy(count, channels.size(), pixels, to.at(row, 0));
          },
          [&](int64_t row, int64_t count) {
            gemm_.copy(count, channels.size(), {zeros_, 0}, to.at(row, 0));
          });
    }
    for (int64_t row = 0; row < product.rows; ++row) rows_[row] = copy_ + row * stride_;
    product.segments = 1;
    product.depth = taps.size() * channels.size();
  }

  const Gemm<T>& gemm_;
  const Correlation<T>& c_;
  const DepthBlocks& blocks_;
  int64_t stride_;
  const T** rows_;
  T* zeros_;
  T* copy_;
};

// Runs products into the output's pixels, or into a contiguous copy that it then writes back.
template <class T>
class OutputRows {
 public:
  OutputRows(const Gemm<T>& gemm, const View<T>& output, int64_t columns, Arena& scratch)
      : gemm_(gemm), output_(output), copy_{nullptr, spread_stride<T>(columns)} {
    copy_.data = scratch.take<T>(strip_rows * copy_.row_stride);
  }

  void multiply(const Product<T>& product, std::span<const Run> strip, Range columns) {
    if (output_.channel_stride == 1) {
      for_each_run(strip, columns,
                   [&](int64_t row, int64_t count, Matrix<T> pixels) { point(row, count, pixels); });
      return multiply_into_rows(product);
    }
    if (product.beta != 0) {
      for_each_run(strip, columns, [&](int64_t row, int64_t count, Matrix<T> pixels) {
        gemm_.copy(count, columns.size(), pixels, copy_.at(row, 0));
      });
    }
    multiply_aside(product);
    blend_back(strip, columns, 0);
  }

  void multiply_aside(const Product<T>& product) {
    point(0, product.rows, copy_);
    multiply_into_rows(product);
  }

  void blend_back(std::span<const Run> strip, Range columns, T beta) const {
    for_each_run(strip, columns, [&](int64_t row, int64_t count, Matrix<T> pixels) {
      gemm_.blend(count, columns.size(), 1, copy_.at(row, 0), beta, pixels);
    });
  }

 private:
  void for_each_run(std::span<const Run> strip, Range columns, const auto& visit) const {
    int64_t row = 0;
    for (const Run& run : strip) {
      visit(row, run.length, output_.row_from(run.image, run.start, columns.begin));
      row += run.length;
    }
  }

  void point(int64_t first_row, int64_t count, Matrix<T> to) {
    for (int64_t i = 0; i < count; ++i)
      rows_[static_cast<size_t>(first_row + i)] = to.data + i * to.row_stride;
  }

  void multiply_into_rows(Product<T> product) const {
    product.c_rows = rows_.data();
    gemm_.multiply(product);
  }

  const Gemm<T>& gemm_;
  const View<T>& output_;
  Matrix<T> copy_;
  std::array<T*, strip_rows> rows_;
};

}  // namespace anydnn::cpu
