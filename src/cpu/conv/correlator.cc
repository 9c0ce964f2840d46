#include "cpu/conv/correlator.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/conv/input_rows.h"
#include "cpu/conv/output_rows.h"

namespace anydnn::cpu {
namespace {

// The output of this many stays in cache from one block of the sum to the next.
constexpr int64_t most_pixels = 32 * shortest_strip;
constexpr int64_t most_columns = 512;

}  // namespace

template <class T>
Correlator<T>::Correlator(const Machine& machine, const Pairs<T>* pairs)
    : gemm_(gemm_for<T>(machine.simd)),
      pairs_(pairs),
      filter_block_size_(std::min(machine.l2_bytes / 2, max_scratch_bytes / 4) /
                         static_cast<int64_t>(sizeof(T))) {}

template <class T>
void Correlator<T>::compute(const Correlation<T>& c, std::span<const Run> runs, Range columns,
                            Arena scratch) const {
  if (can_pad(c, columns)) return multiply(c, runs, columns, scratch);
  // Panel by panel, so that the way to an output does not depend on how the tasks were cut.
  for (int64_t column = columns.begin; column < columns.end; column += gemm_.panel_width) {
    const Range panel = columns.piece(column, gemm_.panel_width);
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
  return all_finite(gemm_, filter_box(c.geometry, columns, {0, c.geometry.in_channels}), c.filter);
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
  const DepthBlocks blocks = blocks_of(c.geometry);
  const FilterPacker<T> filter = packer();
  const int64_t fitting = filter_block_size_ / (blocks.taps() * filter.rows_for(blocks.channels()));
  const int64_t width = even_block(columns.size(), std::min(most_columns, fitting), gemm_.panel_width);
  T* const filter_room =
      scratch.take<T>(c.packed_filter == nullptr ? filter.size(blocks.taps(), blocks.channels(), width) : 0);
  const int64_t strip_rows = strip_rows_for(blocks.taps() * blocks.channels(), width);
  const std::span<const Strip> strips = strips_of(runs, strip_rows, scratch);
  const InputRows<T> input(gemm_, pairs_ != nullptr, c, blocks, strip_rows, scratch);
  const OutputRows<T> output(gemm_, pairs_ != nullptr, c.output, width, blocks.count(), strip_rows, scratch);
  const Range all_strips{0, std::ssize(strips)};
  const int64_t at_once = even_block(all_strips.end, output.strips_at_once());

  for (int64_t column = columns.begin; column < columns.end; column += width) {
    const Range some = columns.piece(column, width);
    Arena rest = scratch;
    const Affine<T> affine = c.output.affine(gemm_, {0, 1}, some, 1, rest);
    for (int64_t first = 0; first < all_strips.end; first += at_once) {
      const Range slab = all_strips.piece(first, at_once);
      for (int64_t b = 0; b < blocks.count(); ++b) {
        const DepthBlocks::Block block = blocks[b];
        Product<T> product{
            .columns = some.size(),
            .b = c.packed_filter != nullptr
                     ? filter.find(c, block.taps.begin, block.channels.begin, column)
                     : filter.pack(c.geometry, c.filter, block.taps, block.channels, some, filter_room),
            .b_step = gemm_.panel_width,
            .affine = b == 0 ? affine : affine.without_bias()};
        for (int64_t i = slab.begin; i < slab.end; ++i) {
          const Strip& strip = strips[static_cast<size_t>(i)];
          input.aim(product, strip, block);
          output.aim(product, strip, i - first, some, b);

          product.fetches_c =
              c.is_large && c.output.image.has_rows() && !product.streams && some.size() > gemm_.lanes;
          Fetcher fetcher;
          if (c.is_large) output.fetch(fetcher, strip, some, b);
          const bool ends_block = i + 1 == slab.end, has_next_block = b + 1 < blocks.count();
          if (c.is_large && input.wants_fetching(some) && (!ends_block || has_next_block)) {
            input.fetch(fetcher, strips[static_cast<size_t>(ends_block ? first : i + 1)],
                        ends_block ? blocks[b + 1] : block);
          }
          // Prepared weights come from memory, as they do in a whole model.
          if (ends_block && c.packed_filter != nullptr && (has_next_block || some.end < columns.end)) {
            const DepthBlocks::Block next = blocks[has_next_block ? b + 1 : 0];
            fetch_filter(fetcher, c, next.taps, next.channels,
                         has_next_block ? some : columns.piece(some.end, width));
          }
          fetcher.spread_over(gemm_.work(product.rows, product.columns, product.depth * product.segments));
          product.fetcher = fetcher.or_null();

          (pairs_ != nullptr ? pairs_->multiply : gemm_.multiply)(product);
          output.finish(strip, i - first, some, b);
        }
      }
    }
  }
  if (c.output.may_stream) finish_streaming();
}

template <class T>
void Correlator<T>::fetch_filter(Fetcher& fetcher, const Correlation<T>& c, Range taps, Range channels,
                                 Range columns) const {
  const int64_t width = gemm_.panel_width;
  if (c.packed_filter != nullptr) {
    const Panels<const T> panels = packer().find(c, taps.begin, channels.begin, columns.begin);
    return fetcher.add<const T>(ceil_div(columns.size(), width), packer().rows_for(channels.size()) * width,
                                {panels.data, panels.panel_stride}, taps.size(),
                                packer().rows_for(c.geometry.in_channels) * width);
  }
  if (taps.empty()) return;
  // Taps usually lie evenly, one way or the other.
  const View<const T>& filter = c.filter;
  const int64_t tap_step = filter.strides[c.geometry.axes[2].taps > 1 ? 2 : 1];
  const Stored<const T> first = filter.row_from(
      columns.begin, c.geometry.tap(tap_step < 0 ? taps.end - 1 : taps.begin), channels.begin);
  fetcher.add<const T>(columns.size(), channels.size(),
                       {first.data, filter.outer_stride, filter.channel_stride, filter.storage}, taps.size(),
                       std::abs(tap_step));
}

// Each cut across the pixels packs the filter once more, and each cut across the columns reads the input once
// more. Tasks are kept near the shape at which the two cost the same.
template <class T>
auto Correlator<T>::split_for(int64_t count, int64_t busy, const Geometry& geometry,
                              const Executor& executor) const -> Split {
  const int64_t tasks = task_count(executor, real(busy) * cycles(geometry, true)),
                wanted = ceil_div(tasks, busy);
  const int64_t pixels = geometry.pixels(), panels = ceil_div(geometry.out_channels, gemm_.panel_width);
  const double columns_each =
      std::sqrt(static_cast<double>(pixels) * static_cast<double>(geometry.out_channels) /
                static_cast<double>(wanted * 4));
  const int64_t width = std::max(gemm_.panel_width, static_cast<int64_t>(columns_each));
  const int64_t column_parts =
      std::clamp<int64_t>(geometry.out_channels / width, 1, std::min(panels, wanted));
  // Few pixels are cut only as far as gives each thread an even share.
  const int64_t threads = ceil_div(executor.threads(), busy);
  const int64_t even = panels % column_parts == 0 && geometry.out_channels % gemm_.panel_width == 0
                           ? threads / std::gcd(threads, column_parts)
                           : threads;
  const int64_t worthwhile = round_up(std::max<int64_t>(1, pixels / 640), even);
  const int64_t pixel_parts =
      std::min({ceil_div(wanted, column_parts), worthwhile, ceil_div(pixels, tile_rows)});
  // What narrow correlations share should still be in cache when the next has its turn.
  const int64_t shared = count * (geometry.in_channels + geometry.out_channels);
  const int64_t longest = count > 1 && geometry.out_channels <= 2 * gemm_.panel_width
                              ? std::clamp(filter_block_size_ / shared, 2 * shortest_strip, most_pixels)
                              : most_pixels;
  return {std::max<int64_t>({1, pixel_parts, ceil_div(pixels, longest)}), column_parts, tasks};
}

template <class T>
void Correlator<T>::compute_part(Correlation<T> c, Split split, int64_t part, Arena scratch) const {
  join_axes(c.geometry, {&c.input, &c.output.image, c.output.z.present() ? &c.output.z : nullptr});
  const Range pixels = Range{0, c.geometry.pixels()}.part(
      part / split.column_parts, split.pixel_parts,
      c.geometry.pixels() >= 8 * strip_grain * split.pixel_parts ? strip_grain : tile_rows);
  const Range columns = Range{0, c.geometry.out_channels}.part(part % split.column_parts, split.column_parts,
                                                               gemm_.panel_width);
  if (pixels.empty() || columns.empty()) return;
  // A correlation without taps can be far larger than the typical one.
  for (int64_t first = pixels.begin; first < pixels.end; first += most_pixels + strip_grain) {
    Arena rest = scratch;
    const Range some = pixels.piece(first, most_pixels + strip_grain);
    Run* const room = rest.take<Run>(std::min(some.size(), some.size() / c.geometry.axes[2].output + 2));
    compute(c, runs_of(c.geometry, some, room), columns, rest);
  }
}

template <class T>
double Correlator<T>::cycles(const Geometry& geometry, bool packs_filter, bool in_place) const {
  constexpr double efficiency = 0.95, cycles_per_segment = 2, cycles_per_output = 2, packing_rows = 10,
                   cycles_to_start = 500;
  constexpr double cycles_per_copied_vector = 4;
  const int64_t rows = packer().rows_for(geometry.in_channels), row_taps = geometry.axes[2].taps;
  const double outputs = real(ceil_div(geometry.out_channels, gemm_.lanes)),
               inputs = real(geometry.in_channels) / real(gemm_.lanes);
  const double products =
      gemm_.cycles(1, geometry.out_channels, geometry.taps() * rows) * (outputs == 1 ? 1.25 : 1);
  const double segments = real(rows < 16 && row_taps > 0 ? geometry.taps() / row_taps : geometry.taps());
  const double copying =
      in_place ? 0
               : cycles_per_copied_vector *
                     (outputs + inputs * real(geometry.taps()) / std::clamp(real(row_taps), 1.0, 2.0));
  return real(geometry.pixels()) *
             (products / efficiency + segments * cycles_per_segment + outputs * cycles_per_output + copying) +
         (packs_filter ? products * packing_rows : 0) + cycles_to_start;
}

template class Correlator<float>;
template class Correlator<double>;

}  // namespace anydnn::cpu
