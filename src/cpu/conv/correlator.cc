#include "cpu/conv/correlator.h"

#include <algorithm>
#include <cmath>

#include "cpu/conv/filter_packing.h"
#include "cpu/conv/strips.h"

namespace anydnn::cpu {
namespace {

// No running sum is longer: this many equal terms, the worst case, stay within the promised accuracy.
// Six rows of A this long also fit L1 with room to spare.
template <class T>
constexpr int64_t longest_sum = 1536 / sizeof(T);
// The output of this many stays in cache from one block of the sum to the next.
constexpr int64_t most_pixels = 32 * strip_rows;
constexpr int64_t most_columns = 512;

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
  if (can_pad(c, columns)) return multiply(c, runs, columns, scratch);
  // Panel by panel, so that the way to an output does not depend on how the tasks were cut.
  for (int64_t column = columns.begin; column < columns.end; column += gemm_->panel_width) {
    const Range panel = columns.piece(column, gemm_->panel_width);
    if (can_pad(c, panel)) {
      multiply(c, runs, panel, scratch);
    } else {
      for (const Run& run : runs) multiply_without_padding(c, run, panel, scratch);
    }
  }
}

// Whether zeros may stand in for what lies beyond the input.
template <class T>
bool Correlator<T>::can_pad(const Correlation<T>& c, Range columns) const {
  if (!c.padding_is_absent || std::ranges::none_of(c.geometry.axes, &Axis::reads_padding)) return true;
  for (int64_t tap = 0; tap < c.geometry.taps(); ++tap) {
    const Matrix<const T> weights{c.filter.at(columns.begin, c.geometry.tap(tap), 0), c.filter.channel_stride,
                                  c.filter.outer_stride};
    if (!gemm_->all_finite(c.geometry.in_channels, columns.size(), weights)) return false;
  }
  return true;
}

// Each stretch of the run that has the same taps inside the input becomes a correlation of its own.
template <class T>
void Correlator<T>::multiply_without_padding(const Correlation<T>& c, const Run& run, Range columns,
                                             Arena scratch) const {
  const Axis& width = c.geometry.axes[2];
  for (Range stretch{0, run.start[2]}; stretch.end < run.start[2] + run.length;) {
    stretch = {stretch.end, stretch.end + 1};
    while (stretch.end < run.start[2] + run.length &&
           width.taps_inside(stretch.end) == width.taps_inside(stretch.begin))
      ++stretch.end;
    Correlation<T> clipped = c;
    clipped.clip(0, {run.start[0], run.start[0] + 1});
    clipped.clip(1, {run.start[1], run.start[1] + 1});
    clipped.clip(2, stretch);
    const Run all{run.image, {}, stretch.size()};
    multiply(clipped, {&all, 1}, columns, scratch);
  }
}

template <class T>
void Correlator<T>::multiply(const Correlation<T>& c, std::span<const Run> runs, Range columns,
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
  constexpr double efficiency = 0.93, cycles_per_segment = 3, packing_rows = 8, cycles_to_start = 500;
  const auto pixels = static_cast<double>(geometry.pixels());
  return gemm_->cycles(1, geometry.out_channels, geometry.depth()) *
             (pixels / efficiency + (packs_filter ? packing_rows : 0)) +
         pixels * static_cast<double>(geometry.taps()) * cycles_per_segment + cycles_to_start;
}

template class Correlator<float>;
template class Correlator<double>;

}  // namespace anydnn::cpu
