#include "cpu/conv/correlator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "cpu/conv/filter_packing.h"

namespace anydnn::cpu {
namespace {

// No running sum is longer: this many equal terms, the worst case, stay within the promised accuracy.
// Six rows of A this long also fit L1 with room to spare.
template <class T>
constexpr int64_t longest_sum = 1536 / sizeof(T);
constexpr int64_t most_taps = 64;
// Rows are addressed, and if need be transposed, this many at a time.
constexpr int64_t strip_rows = 16 * tile_rows;
// The output of this many stays in cache from one block of the sum to the next.
constexpr int64_t most_pixels = 32 * strip_rows;
constexpr int64_t most_columns = 512;

// The sum is cut into blocks of whole taps, or of some channels of one tap.
// An empty sum still has its one block, which writes the output.
struct DepthBlocks {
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

}  // namespace

template <class T>
Correlator<T>::Correlator(const Machine& machine)
    : gemm_(&gemm_for<T>(machine.simd)),
      filter_block_size_(std::min(machine.l2_bytes / 2, max_scratch_bytes / 4) /
                         static_cast<int64_t>(sizeof(T))) {}

template <class T>
int64_t Correlator<T>::column_block(const Geometry& geometry) const {
  const DepthBlocks blocks(geometry, longest_sum<T>);
  const int64_t most = std::min(most_columns, filter_block_size_ / (blocks.taps * blocks.channels));
  return even_block(geometry.out_channels, most, gemm_->panel_width);
}

template <class T>
void Correlator<T>::compute(const Correlation<T>& c, std::span<const Run> runs, Range columns,
                            Arena scratch) const {
  const Gemm<T>& gemm = *gemm_;
  const DepthBlocks blocks(c.geometry, longest_sum<T>);
  const int64_t width = even_block(columns.size(), column_block(c.geometry), gemm.panel_width);
  T* const filter_room = scratch.take<T>(packed_filter_size(gemm, blocks.taps * blocks.channels, width));
  T* const bias = scratch.take<T>(width);
  const InputRows<T> input(gemm, c, blocks, scratch);
  OutputRows<T> output(gemm, c.output, width, scratch);

  for (int64_t column = columns.begin; column < columns.end; column += width) {
    const Range some = columns.piece(column, width);
    if (c.bias != nullptr)
      gemm.copy(1, some.size(), {c.bias + column * c.bias_stride, 0, c.bias_stride}, {bias});
    const auto product_for = [&](int64_t block, T beta) {
      return Product<T>{
          .columns = some.size(),
          .b = filter_block(gemm, c, blocks.taps_of(block), blocks.channels_of(block), some, filter_room)
                   .panels,
          .b_step = gemm.panel_width,
          .alpha = c.alpha,
          .beta = beta,
          .bias = block == 0 && c.bias != nullptr ? bias : nullptr};
    };

    // Usually the blocks add up in the output, and each block of the filter serves all the pixels.
    const int64_t stage = terms_per_stage(blocks.count);
    for (int64_t block = 0; block < blocks.count && blocks.count <= stage; ++block) {
      const Product<T> product = product_for(block, block == 0 ? c.beta : 1);
      for_each_strip(runs, [&](std::span<const Run> strip, int64_t rows) {
        output.multiply(input.aimed(product, strip, rows, block), strip, some);
      });
    }
    if (blocks.count <= stage) continue;

    // Too many blocks for one running sum add up in stages, for which scratch has room only strip by strip.
    for_each_strip(runs, [&](std::span<const Run> strip, int64_t rows) {
      for (int64_t block = 0; block < blocks.count; ++block) {
        output.multiply_aside(
            input.aimed(product_for(block, block % stage == 0 ? 0 : 1), strip, rows, block));
        if ((block + 1) % stage == 0 || block + 1 == blocks.count)
          output.blend_back(strip, some, block < stage ? c.beta : 1);
      }
    });
  }
}

// Each cut across the pixels packs the filter once more, and each cut across the columns reads the input once
// more. Tasks are kept near the shape at which the two cost the same.
template <class T>
auto Correlator<T>::split_for(int64_t count, const Geometry& geometry, const Executor& executor) const
    -> Split {
  const int64_t wanted =
      ceil_div(task_count(executor, static_cast<double>(count) * cycles(geometry, true)), count);
  const int64_t pixels = geometry.pixels(), panels = ceil_div(geometry.out_channels, gemm_->panel_width);
  const double columns_each =
      std::sqrt(static_cast<double>(pixels) * static_cast<double>(geometry.out_channels) /
                static_cast<double>(wanted * 4));
  const int64_t width = std::max(gemm_->panel_width, static_cast<int64_t>(columns_each));
  const int64_t column_parts =
      std::clamp<int64_t>(geometry.out_channels / width, 1, std::min(panels, wanted));
  const int64_t pixel_parts = std::min(ceil_div(wanted, column_parts), ceil_div(pixels, tile_rows));
  return {std::max<int64_t>({1, pixel_parts, ceil_div(pixels, most_pixels)}), column_parts};
}

template <class T>
void Correlator<T>::compute_part(Correlation<T> c, Split split, int64_t part, Arena scratch) const {
  join_axes(c.geometry, c.input.outer_stride, c.input.strides, c.output.outer_stride, c.output.strides);
  const Range pixels =
      Range{0, c.geometry.pixels()}.part(part / split.column_parts, split.pixel_parts, tile_rows);
  const Range columns = Range{0, c.geometry.out_channels}.part(part % split.column_parts, split.column_parts,
                                                               gemm_->panel_width);
  if (pixels.empty() || columns.empty()) return;
  Run* const room = scratch.take<Run>(pixels.size());
  compute(c, runs_of(c.geometry, pixels, room), columns, scratch);
}

template <class T>
double Correlator<T>::cycles(const Geometry& geometry, bool packs_filter) const {
  constexpr double efficiency = 0.93, cycles_per_segment = 3, packing_rows = 8;
  const auto pixels = static_cast<double>(geometry.pixels());
  return gemm_->cycles(1, geometry.out_channels, geometry.depth()) *
             (pixels / efficiency + (packs_filter ? packing_rows : 0)) +
         pixels * static_cast<double>(geometry.taps()) * cycles_per_segment;
}

template class Correlator<float>;
template class Correlator<double>;

}  // namespace anydnn::cpu
