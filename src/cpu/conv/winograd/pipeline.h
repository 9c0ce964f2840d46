// Winograd's minimal filtering for one correlation (Lavin and Gray, 2016).
//
//   1. filter   U = G g G^T     [point][in channel][out channel]
//   2. input    V = B^T d B     [point][tile][in channel]
//   3. product  M = V U         [point][tile][out channel]      one product of the GEMM core per point
//   4. output   y = A^T M A
//
// M never leaves a core's cache, and U and V need not: with few channels a task transforms its own tiles and
// shares U, and with many it transforms its own filters, reading 9 values for up to 64, and shares V.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <optional>
#include <utility>

#include "cpu/conv/correlator.h"
#include "cpu/conv/winograd/filter_transform.h"
#include "cpu/conv/winograd/schedule.h"

namespace anydnn::cpu::winograd {

template <class T>
class Pipeline {
 public:
  Pipeline(const Job& job, const Machine& machine, const std::optional<Schedule>& like)
      : direct_(machine),
        transforms_(machine.simd, job.tiling.height.method, job.tiling.width.method),
        geometry_(job.geometry),
        tiling_(job.tiling),
        schedule_(winograd::schedule<T>(job, machine, like)),
        sizes_(job, schedule_) {}

  const Schedule& schedule() const { return schedule_; }
  int64_t workspace_bytes() const { return sizes_.workspace_bytes; }

  // Prepared weights are the packed filter, which the direct method needs too, then U if it is staged.
  int64_t prepared_bytes() const {
    return Arena::bytes_for<bool>(1) + Arena::bytes_for<T>(packed_size()) +
           Arena::bytes_for<T>(sizes_.whole_filter);
  }

  void prepare(const View<const T>& filter, Arena prepared, Executor& executor) const {
    bool* const is_safe = prepared.take<bool>(1);
    direct_.packer().pack_whole(geometry_, filter, prepared.take<T>(packed_size()), executor);
    *is_safe = !schedule_.stages_filter || stage_filter({.geometry = geometry_, .filter = filter},
                                                        prepared.take<T>(sizes_.whole_filter), executor);
  }

  void run(Correlation<T> c, std::optional<Arena> prepared, const Call& call) const {
    Arena workspace(call.workspace, sizes_.workspace_bytes);
    bool is_safe = true;
    if (prepared) {
      is_safe = *prepared->take<bool>(1);
      c.packed_filter = prepared->take<T>(packed_size());
    }
    T* const filter = (prepared ? *prepared : workspace).template take<T>(sizes_.whole_filter);
    if (schedule_.stages_filter && !prepared) is_safe = stage_filter(c, filter, *call.executor);

    call.tiles->all += tiling_.count;
    const T* const staged_filter = schedule_.stages_filter ? filter : nullptr;
    if (!is_safe) {
      call.tiles->direct += tiling_.count;
      direct_.run(c, *call.executor);
    } else if (schedule_.staged_blocks > 0) {
      run_staged(c, staged_filter, workspace, call);
    } else {
      run_fused(c, staged_filter, call);
    }
  }

 private:
  // The transformed factors of one task. Those that are null, it makes for itself.
  struct Staged {
    const T* filter;
    T* input;
  };

  const Gemm<T>& gemm() const { return direct_.gemm(); }
  Range all_in() const { return {0, tiling_.channels()}; }
  Range all_out() const { return {0, geometry_.out_channels}; }
  Range in_block(int64_t b) const { return all_in().piece(b * schedule_.in_channels, schedule_.in_channels); }
  int64_t in_blocks() const { return ceil_div(all_in().end, schedule_.in_channels); }
  int64_t out_blocks() const { return ceil_div(all_out().end, schedule_.out_channels); }
  int64_t packed_size() const { return direct_.packer().size(geometry_); }
  int64_t magnitudes_per_tile() const { return tiling_.terms * tiling_.points(); }

  // Step 1 for one block.
  bool transform_block(const Correlation<T>& c, int64_t b, Range out, T* to, Arena scratch) const {
    return transform_filter(gemm(), transforms_, tiling_, c, in_block(b), out, schedule_.in_channels,
                            sizes_.filter.point_stride, to, scratch);
  }

  bool stage_filter(const Correlation<T>& c, T* to, Executor& executor) const {
    const int64_t width = gemm().panel_width;
    std::atomic<bool> is_safe = true;
    parallel_for(executor, ceil_div(geometry_.out_channels, width) * in_blocks(),
                 [&](int64_t task, Arena scratch) {
                   const int64_t b = task % in_blocks(), k = task / in_blocks() * width;
                   T* const panel = to + k / schedule_.out_channels * sizes_.filter_block +
                                    b * sizes_.filter.block_stride +
                                    k % schedule_.out_channels * schedule_.in_channels;
                   if (!transform_block(c, b, all_out().piece(k, width), panel, scratch)) is_safe = false;
                 });
    return is_safe;
  }

  // Step 2 for some channels. With `magnitudes` it is the first time, and after the last channel comes the
  // verdict.
  void transform_input(const Correlation<T>& c, Range tiles, Range in, T* to, T* magnitudes, bool* is_safe,
                       Arena scratch) const {
    if (magnitudes != nullptr && in.begin == 0)
      std::fill_n(magnitudes, tiles.size() * magnitudes_per_tile(), T{0});
    TileTransform<T>(gemm(), transforms_, tiling_, c.input, Covering::input, scratch)(tiles, in, sizes_.input,
                                                                                      to, magnitudes);
    if (magnitudes == nullptr || in.end < all_in().end) return;
    for (int64_t i = 0; i < tiles.size(); ++i)
      is_safe[i] = tile_is_safe(tiling_, tiles.begin + i, magnitudes + i * magnitudes_per_tile());
  }

  // Tasks transform their own tiles. Cutting the output channels too repeats that, and cutting more blocks of
  // tiles repeats a fused filter's transform, so both are done only to even out the threads' load.
  void run_fused(const Correlation<T>& c, const T* filter, const Call& call) const {
    const int64_t threads =
        std::min<int64_t>(call.executor->threads(), task_count(*call.executor, schedule_.cycles));
    // With few tiles, transforming them again is cheaper than fetching what another core has made of the
    // filter.
    const bool keeps_filter_local = 2 * tiling_.count < 3 * geometry_.out_channels &&
                                    out_blocks() % threads == 0 && c.packed_filter == nullptr;
    const int64_t wanted =
        keeps_filter_local ? threads : ceil_div(threads, ceil_div(tiling_.count, schedule_.tiles));
    const int64_t parts = schedule_.keeps_input ? std::min(out_blocks(), wanted) : out_blocks();
    const int64_t blocks = blocks_for(ceil_div(tiling_.count, schedule_.tiles), parts, threads);
    const int64_t grain = tiling_.count >= blocks * tile_rows ? tile_rows : 1;
    parallel_for(*call.executor, blocks * parts, [&](int64_t task, Arena scratch) {
      const Range tiles = Range{0, tiling_.count}.part(task % blocks, blocks, grain);
      bool* const is_safe = scratch.take<bool>(tiles.size());
      run_task(c, tiles, all_out().part(task / blocks, parts, schedule_.out_channels), {filter, nullptr},
               is_safe, scratch, *call.tiles);
    });
  }

  int64_t blocks_for(int64_t fewest, int64_t parts, int64_t threads) const {
    const int64_t even = schedule_.stages_filter || parts == 1 ? round_up(fewest, ceil_div(threads, parts))
                                                               : ceil_div(threads, parts);
    return std::max(fewest, std::min(even, ceil_div(tiling_.count, 2)));
  }

  // One round of tasks fills the workspace with transformed tiles, and the next multiplies them.
  void run_staged(const Correlation<T>& c, const T* filter, Arena workspace, const Call& call) const {
    Executor& executor = *call.executor;
    const int64_t block = schedule_.tiles, round = schedule_.staged_blocks * block;
    T* const input = workspace.take<T>(schedule_.staged_blocks * sizes_.tile_block);
    bool* const is_safe = workspace.take<bool>(round);

    for (int64_t first = 0; first < tiling_.count; first += round) {
      const Range tiles = Range{0, tiling_.count}.piece(first, round);
      const auto tiles_of = [&](int64_t b) { return tiles.piece(first + b * block, block); };
      const int64_t blocks = ceil_div(tiles.size(), block);
      constexpr int64_t most_measured = 32;  // tiles, whose magnitudes take scratch
      const int64_t parts = std::clamp(ceil_div(task_count(executor, schedule_.cycles), blocks),
                                       ceil_div(block, most_measured), block);
      parallel_for(executor, blocks * parts, [&](int64_t task, Arena scratch) {
        const int64_t b = task / parts;
        const Range some = tiles_of(b).part(task % parts, parts);
        const int64_t row = some.begin - tiles_of(b).begin;
        T* const magnitudes = scratch.take<T>(some.size() * magnitudes_per_tile());
        transform_input(c, some, all_in(), input + b * sizes_.tile_block + row * schedule_.in_channels,
                        magnitudes, is_safe + b * block + row, scratch);
      });
      // Neighbouring tasks share their block of the filter. Only many threads cut a block of tiles further.
      const int64_t cuts = std::min(ceil_div(executor.threads(), out_blocks() * blocks), ceil_div(block, 2));
      parallel_for(executor, out_blocks() * blocks * cuts, [&](int64_t task, Arena scratch) {
        const int64_t b = task / cuts % blocks;
        const Range some = tiles_of(b).part(task % cuts, cuts);
        const int64_t row = some.begin - tiles_of(b).begin;
        run_task(c, some,
                 all_out().piece(task / cuts / blocks * schedule_.out_channels, schedule_.out_channels),
                 {filter, input + b * sizes_.tile_block + row * schedule_.in_channels},
                 is_safe + b * block + row, scratch, *call.tiles);
      });
    }
  }

  // The direct method comes last, when it can have all the scratch.
  void run_task(const Correlation<T>& c, Range tiles, Range outs, Staged staged, bool* tile_is_safe,
                Arena scratch, TileCounts& counts) const {
    if (tiles.empty()) return;
    const int64_t blocks = ceil_div(outs.size(), schedule_.out_channels);
    bool* const block_is_safe = scratch.take<bool>(blocks);
    run_transformed(c, tiles, outs, staged, tile_is_safe, block_is_safe, scratch);

    for (int64_t b = 0, end = 0; b < blocks; b = end) {
      end = std::find(block_is_safe + b, block_is_safe + blocks, !block_is_safe[b]) - block_is_safe;
      const Range out =
          outs.piece(outs.begin + b * schedule_.out_channels, (end - b) * schedule_.out_channels);
      const int64_t direct_tiles =
          run_direct(c, tiles, out, block_is_safe[b] ? tile_is_safe : nullptr, scratch);
      if (out.begin == 0 && direct_tiles > 0) counts.direct += direct_tiles;
    }
  }

  void run_transformed(const Correlation<T>& c, Range tiles, Range outs, Staged staged, bool* tile_is_safe,
                       bool* block_is_safe, Arena scratch) const {
    const bool owns_input = staged.input == nullptr, owns_filter = staged.filter == nullptr;
    const bool has_all_input = !owns_input || schedule_.keeps_input;
    T* const products = scratch.take<T>(sizes_.products.block_stride);
    T* const input = owns_input
                         ? scratch.take<T>(has_all_input ? sizes_.tile_block : sizes_.input.block_stride)
                         : staged.input;
    T* const magnitudes = scratch.take<T>(owns_input ? tiles.size() * magnitudes_per_tile() : 0);
    T* const own_filter = scratch.take<T>(owns_filter ? sizes_.filter.block_stride : 0);
    const T** const a_rows = scratch.take<const T*>(tiles.size());
    T** const c_rows = scratch.take<T*>(tiles.size());
    for (int64_t i = 0; i < tiles.size(); ++i) {
      a_rows[i] = input + i * schedule_.in_channels;
      c_rows[i] = products + i * schedule_.out_channels;
    }

    if (owns_input && has_all_input)
      transform_input(c, tiles, all_in(), input, magnitudes, tile_is_safe, scratch);
    for (int64_t k = outs.begin; k < outs.end; k += schedule_.out_channels, ++block_is_safe) {
      const Range out = outs.piece(k, schedule_.out_channels);
      *block_is_safe = true;
      for (int64_t b = 0; b < in_blocks(); ++b) {
        if (!has_all_input)
          transform_input(c, tiles, in_block(b), input, k == outs.begin ? magnitudes : nullptr, tile_is_safe,
                          scratch);
        if (owns_filter) *block_is_safe &= transform_block(c, b, out, own_filter, scratch);
        const T* const filter = owns_filter
                                    ? own_filter
                                    : staged.filter + k / schedule_.out_channels * sizes_.filter_block +
                                          b * sizes_.filter.block_stride;

        Fetcher fetcher;
        fetch_next(fetcher, c, tiles, out, b, out.end == outs.end, staged);
        fetcher.spread_over(gemm().work(tiles.size() * tiling_.points(), out.size(), in_block(b).size()));
        multiply_points<T>(gemm(), tiling_, in_block(b),
                           {.rows = tiles.size(),
                            .columns = out.size(),
                            .depth = in_block(b).size(),
                            .a_rows = a_rows,
                            .a_offset = has_all_input ? b * sizes_.input.block_stride : 0,
                            .b = {filter, schedule_.in_channels * gemm().panel_width},
                            .b_step = gemm().panel_width,
                            .c_rows = c_rows,
                            .beta = b == 0 ? T{0} : T{1},
                            .fetcher = fetcher.or_null()},
                           sizes_.input, sizes_.filter, sizes_.products);
      }
      if (*block_is_safe) transform_output(c.output, tiles, out, products, tile_is_safe, scratch);
    }
  }

  // What the transforms after the products of block `b` will touch. The thread's next task is most likely the
  // next block of tiles.
  void fetch_next(Fetcher& fetcher, const Correlation<T>& c, Range tiles, Range out, int64_t b,
                  bool ends_task, Staged staged) const {
    const bool owns_input = staged.input == nullptr, owns_filter = staged.filter == nullptr;
    const bool is_last = b + 1 == in_blocks();
    if (is_last && c.is_large) fetch_tiles(fetcher, tiling_, tiles, c.output.image, Covering::output, out);
    if (is_last && c.output.z.present())
      fetch_tiles(fetcher, tiling_, tiles, c.output.z, Covering::output, out);
    if (owns_filter && !is_last && c.packed_filter != nullptr) {
      const Range next =
          tiling_.terms == 1 ? in_block(b + 1) : Range{0, geometry_.in_channels}.part(b, in_blocks());
      direct_.fetch_filter(fetcher, c, {0, geometry_.taps()}, next, out);
    }
    if (!owns_input || !c.is_large) return;
    const Range channels{0, geometry_.in_channels};
    if (is_last && ends_task) {
      fetch_tiles(fetcher, tiling_, Range{0, tiling_.count}.piece(tiles.end, tiles.size()), c.input,
                  Covering::input,
                  schedule_.keeps_input ? channels : channels.piece(0, schedule_.in_channels));
    } else if (!is_last && !schedule_.keeps_input && in_block(b + 1).begin < channels.end) {
      fetch_tiles(fetcher, tiling_, tiles, c.input, Covering::input,
                  channels.piece(in_block(b + 1).begin, schedule_.in_channels));
    }
  }

  // Step 4, for the tiles that are safe.
  void transform_output(const Destination<T>& output, Range tiles, Range out, const T* products,
                        const bool* is_safe, Arena scratch) const {
    const Affine<T> affine = output.affine(gemm(), {0, 1}, out, 1, scratch);
    const Patches<T> patches(gemm(), tiling_, output.image, Covering::output, scratch);
    patches.for_each(tiles, {}, out, output.beta != 0, [&](int64_t tile, T* const* patch, Range some) {
      if (!is_safe[tile - tiles.begin]) return;
      const int64_t column = some.begin - out.begin;
      transforms_.output(products + (tile - tiles.begin) * schedule_.out_channels + column,
                         sizes_.products.point_stride, patch, some.size(), affine.from(column), output.beta);
      if (output.needs_completing()) complete(output, tile, patch, some);
    });
  }

  void complete(const Destination<T>& output, int64_t tile, T* const* patch, Range channels) const {
    const auto [image, slice, rows, columns] = tiling_.place(tile);
    const Box box{{image, image + 1}, {{{0, 1}, {0, rows.count}, {0, columns.count}}}, {0, 1}, channels};
    if (box.pixels() == 0) return;
    const Steps steps{.strides = {0, rows.count > 1 ? patch[tiling_.width.method.tile] - patch[0] : 0,
                                  columns.count > 1 ? patch[1] - patch[0] : 0}};
    output
        .sampled({slice, rows.first, columns.first}, {1, rows.step, columns.step},
                 {1, rows.count, columns.count})
        .complete(gemm(), box, View<T>::holding(box, steps, patch[0]));
  }

  // For the tiles that are not safe, whose number it returns. Without verdicts, none are.
  int64_t run_direct(const Correlation<T>& c, Range tiles, Range out, const bool* is_safe,
                     Arena scratch) const {
    const int64_t count =
        is_safe == nullptr ? tiles.size() : std::count(is_safe, is_safe + tiles.size(), false);
    constexpr int64_t most_runs = 32 * max_points;
    Run* const runs = scratch.take<Run>(most_runs);
    size_t size = 0;
    for (int64_t tile = tiles.begin; tile < tiles.end && count > 0; ++tile) {
      if (is_safe != nullptr && is_safe[tile - tiles.begin]) continue;
      if (size + max_points > most_runs) direct_.compute(c, {runs, std::exchange(size, 0)}, out, scratch);
      const auto [image, slice, rows, columns] = tiling_.place(tile);
      const int64_t length = columns.step == 1 ? columns.count : 1;
      for (int64_t i = 0; i < rows.count; ++i) {
        for (int64_t j = 0; j < columns.count; j += length)
          runs[size++] = {
              image, {slice, rows.first + i * rows.step, columns.first + j * columns.step}, length};
      }
    }
    if (size > 0) direct_.compute(c, {runs, size}, out, scratch);
    return count;
  }

  Correlator<T> direct_;
  Transforms<T> transforms_;
  Geometry geometry_;
  Tiling tiling_;
  Schedule schedule_;
  Sizes<T> sizes_;
};

}  // namespace anydnn::cpu::winograd
