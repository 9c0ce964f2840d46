// Winograd's F(m x m, 3x3) for the forward and backward-data passes (Lavin and Gray, 2016).
//
//   1. filter   U = G g G^T     [point][in channel][out channel]
//   2. input    V = B^T d B     [point][tile][in channel]
//   3. product  M = V U         [point][tile][out channel]      one product of the GEMM core per point
//   4. output   y = A^T M A
//
// M never leaves a core's cache, and U and V need not: with few channels a task transforms its own tiles and
// shares U, and with many it transforms its own filters, reading 9 values for up to 64, and shares V.
//
// Takes:  3x3 filters at stride 1 and dilation 1, in any layout, with or without workspace.
// Loses:  with few channels, where steps 2 and 4 cost more than step 3 saves, and with very few tiles.

#include "cpu/conv/algorithms.h"
#include "cpu/conv/correlator.h"
#include "cpu/conv/filter_packing.h"
#include "cpu/conv/winograd/applies.h"
#include "cpu/conv/winograd/guard.h"
#include "cpu/conv/winograd/schedule.h"

namespace anydnn::cpu {
namespace winograd {
namespace {

template <class T>
class Pipeline {
 public:
  Pipeline(const Job& job, const Machine& machine)
      : direct_(machine),
        transforms_(&transforms_for<T>(machine.simd, static_cast<int>(job.tiling.size))),
        geometry_(job.geometry),
        tiling_(job.tiling),
        schedule_(winograd::schedule<T>(job, machine)),
        sizes_(job, schedule_) {}

  const Schedule& schedule() const { return schedule_; }
  int64_t workspace_bytes() const { return sizes_.workspace_bytes; }

  // Prepared weights are the packed filter, which the direct method needs too, then U if it is staged.
  int64_t prepared_bytes() const {
    return Arena::bytes_for<bool>(1) + Arena::bytes_for<T>(packed_size()) +
           Arena::bytes_for<T>(sizes_.whole_filter);
  }

  void prepare(const Correlation<T>& c, Arena prepared, Executor& executor) const {
    bool* const is_safe = prepared.take<bool>(1);
    pack_whole_filter(gemm(), c, prepared.take<T>(packed_size()), executor);
    *is_safe = !schedule_.stages_filter || stage_filter(c, prepared.take<T>(sizes_.whole_filter), executor);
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
      direct_.run(
          1, 1, geometry_, [&](int64_t) { return c; }, *call.executor);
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
    bool* tile_is_safe;
  };

  const Gemm<T>& gemm() const { return direct_.gemm(); }
  Range all_in() const { return {0, geometry_.in_channels}; }
  Range all_out() const { return {0, geometry_.out_channels}; }
  int64_t packed_size() const {
    return packed_filter_size(gemm(), geometry_.depth(), geometry_.out_channels);
  }
  int64_t packing_room() const {
    return packed_filter_size(gemm(), taps * taps * schedule_.in_channels, schedule_.out_channels);
  }

  // Step 1 for one block. False if the guard does not trust it.
  bool transform_filter(const Correlation<T>& c, Range in, Range out, T* room, T* to) const {
    const FilterBlock<T> block = filter_block(gemm(), c, {0, taps * taps}, in, out, room);
    const int64_t width = gemm().panel_width;
    std::array<T, taps * taps> largest{};
    for (int64_t panel = 0; panel * width < out.size(); ++panel) {
      std::array<const T*, taps * taps> patch;
      for (size_t tap = 0; tap < patch.size(); ++tap) {
        patch[tap] = block.panels.data + panel * block.panels.panel_stride +
                     static_cast<int64_t>(tap) * block.tap_stride;
      }
      transforms_->measure(patch.data(), taps * taps, in.size() * width, largest.data());
      transforms_->filter(patch.data(), {0, in.size() * width}, to + panel * schedule_.in_channels * width,
                          sizes_.filter.point_stride);
    }
    return filter_is_safe(std::ranges::max(largest));
  }

  bool stage_filter(const Correlation<T>& c, T* to, Executor& executor) const {
    const int64_t in_blocks = ceil_div(geometry_.in_channels, schedule_.in_channels),
                  width = gemm().panel_width;
    std::atomic<bool> is_safe = true;
    parallel_for(
        executor, ceil_div(geometry_.out_channels, width) * in_blocks, [&](int64_t task, Arena scratch) {
          const int64_t b = task % in_blocks, k = task / in_blocks * width;
          T* const panel = to + k / schedule_.out_channels * sizes_.filter_block +
                           b * sizes_.filter.block_stride +
                           k % schedule_.out_channels * schedule_.in_channels;
          const Range in = all_in().piece(b * schedule_.in_channels, schedule_.in_channels);
          if (!transform_filter(c, in, all_out().piece(k, width), scratch.take<T>(packing_room()), panel))
            is_safe = false;
        });
    return is_safe;
  }

  // Step 2 for some channels. With `magnitudes` it is the first time, and after the last channel comes the
  // verdict.
  void transform_input(const Patches<const T>& patches, Range tiles, Range in, T* to, T* magnitudes,
                       bool* is_safe) const {
    if (magnitudes != nullptr && in.begin == 0)
      std::fill_n(magnitudes, tiles.size() * tiling_.points(), T{0});
    transform_tiles(*transforms_, transforms_->input, patches, tiles, in, sizes_.input, to, magnitudes);
    if (magnitudes == nullptr || in.end < geometry_.in_channels) return;
    for (int64_t i = 0; i < tiles.size(); ++i)
      is_safe[i] = tile_is_safe(tiling_, tiles.begin + i, magnitudes + i * tiling_.points());
  }

  int64_t out_blocks() const { return ceil_div(geometry_.out_channels, schedule_.out_channels); }

  // Tasks transform their own tiles. Cutting the output channels too repeats that, and cutting more blocks of
  // tiles repeats a fused filter's transform, so both are done only to even out the threads' load.
  void run_fused(const Correlation<T>& c, const T* filter, const Call& call) const {
    const int64_t threads =
        std::min<int64_t>(call.executor->threads(), task_count(*call.executor, schedule_.cycles));
    int64_t blocks = ceil_div(tiling_.count, schedule_.tiles);
    if (schedule_.stages_filter || out_blocks() == 1)
      blocks = std::min(round_up(blocks, threads), ceil_div(tiling_.count, tile_rows));
    const int64_t parts =
        schedule_.keeps_input ? std::min(out_blocks(), ceil_div(threads, blocks)) : out_blocks();
    parallel_for(*call.executor, blocks * parts, [&](int64_t task, Arena scratch) {
      run_task(c, Range{0, tiling_.count}.part(task / parts, blocks, tile_rows),
               all_out().part(task % parts, parts, schedule_.out_channels), {filter, nullptr, nullptr},
               scratch, *call.tiles);
    });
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
      const int64_t parts = std::min(block, ceil_div(task_count(executor, schedule_.cycles), blocks));
      parallel_for(executor, blocks * parts, [&](int64_t task, Arena scratch) {
        const int64_t b = task / parts;
        const Range some = tiles_of(b).part(task % parts, parts);
        const int64_t row = some.begin - tiles_of(b).begin;
        const Patches<const T> patches(gemm(), tiling_, c.input, Covering::input, scratch);
        transform_input(patches, some, all_in(), input + b * sizes_.tile_block + row * schedule_.in_channels,
                        scratch.take<T>(block * tiling_.points()), is_safe + b * block + row);
      });
      // Neighbouring tasks share their block of the filter.
      parallel_for(executor, out_blocks() * blocks, [&](int64_t task, Arena scratch) {
        const int64_t b = task % blocks;
        run_task(c, tiles_of(b),
                 all_out().piece(task / blocks * schedule_.out_channels, schedule_.out_channels),
                 {filter, input + b * sizes_.tile_block, is_safe + b * block}, scratch, *call.tiles);
      });
    }
  }

  void run_task(const Correlation<T>& c, Range tiles, Range outs, Staged staged, Arena scratch,
                TileCounts& counts) const {
    const bool owns_input = staged.input == nullptr, owns_filter = staged.filter == nullptr;
    const bool has_all_input = !owns_input || schedule_.keeps_input;
    T* const products = scratch.take<T>(sizes_.products.block_stride);
    T* const input = owns_input
                         ? scratch.take<T>(has_all_input ? sizes_.tile_block : sizes_.input.block_stride)
                         : staged.input;
    bool* const is_safe = owns_input ? scratch.take<bool>(tiles.size()) : staged.tile_is_safe;
    T* const magnitudes = scratch.take<T>(owns_input ? tiles.size() * tiling_.points() : 0);
    T* const own_filter = scratch.take<T>(owns_filter ? sizes_.filter.block_stride : 0);
    T* const room = scratch.take<T>(owns_filter ? packing_room() : 0);
    const T** const a_rows = scratch.take<const T*>(tiles.size());
    T** const c_rows = scratch.take<T*>(tiles.size());
    for (int64_t i = 0; i < tiles.size(); ++i) {
      a_rows[i] = input + i * schedule_.in_channels;
      c_rows[i] = products + i * schedule_.out_channels;
    }
    const auto transform_own_input = [&](Range in, bool first_time) {
      Arena rest = scratch;
      const Patches<const T> patches(gemm(), tiling_, c.input, Covering::input, rest);
      transform_input(patches, tiles, in, input, first_time ? magnitudes : nullptr, is_safe);
    };

    // The thread's next task is most likely the next block of tiles.
    Lookahead lookahead;
    if (owns_input && outs.size() == geometry_.out_channels) {
      lookahead.add(tiling_, tiles, c.output, Covering::output, geometry_.out_channels);
      lookahead.add(tiling_, Range{0, tiling_.count}.piece(tiles.end, tiles.size()), c.input, Covering::input,
                    geometry_.in_channels);
      lookahead.spread_over(tiling_.points() * ceil_div(geometry_.in_channels, schedule_.in_channels) *
                            ceil_div(outs.size(), schedule_.out_channels));
    }

    if (owns_input && has_all_input) transform_own_input(all_in(), true);
    for (int64_t k = outs.begin; k < outs.end; k += schedule_.out_channels) {
      const Range out = outs.piece(k, schedule_.out_channels);
      bool trusts_filter = true;
      for (int64_t b = 0; b * schedule_.in_channels < geometry_.in_channels; ++b) {
        const Range in = all_in().piece(b * schedule_.in_channels, schedule_.in_channels);
        if (!has_all_input) transform_own_input(in, k == outs.begin);
        if (owns_filter) trusts_filter &= transform_filter(c, in, out, room, own_filter);
        const T* const filter = owns_filter
                                    ? own_filter
                                    : staged.filter + k / schedule_.out_channels * sizes_.filter_block +
                                          b * sizes_.filter.block_stride;
        multiply_points<T>(gemm(),
                           {.rows = tiles.size(),
                            .columns = out.size(),
                            .depth = in.size(),
                            .a_rows = a_rows,
                            .a_offset = has_all_input ? b * sizes_.input.block_stride : 0,
                            .b = {filter, schedule_.in_channels * gemm().panel_width},
                            .b_step = gemm().panel_width,
                            .c_rows = c_rows,
                            .beta = b == 0 ? T{0} : T{1}},
                           sizes_.input, sizes_.filter, sizes_.products, lookahead);
      }
      const int64_t direct_tiles =
          finish(c, tiles, out, products, trusts_filter ? is_safe : nullptr, scratch);
      if (k == 0 && direct_tiles > 0) counts.direct += direct_tiles;
    }
  }

  // Step 4 for the tiles that are safe, and the direct method for the rest, whose number it returns.
  int64_t finish(const Correlation<T>& c, Range tiles, Range out, const T* products, const bool* is_safe,
                 Arena scratch) const {
    const auto trusted = [&](int64_t tile) { return is_safe != nullptr && is_safe[tile - tiles.begin]; };
    {
      Arena rest = scratch;
      T* const bias = rest.take<T>(schedule_.out_channels);
      if (c.bias != nullptr)
        gemm().copy(1, out.size(), {c.bias + out.begin * c.bias_stride, 0, c.bias_stride}, {bias});
      const Patches<T> patches(gemm(), tiling_, c.output, Covering::output, rest);
      patches.for_each(tiles, out, c.beta != 0, [&](int64_t tile, T* const* patch, Range some) {
        if (!trusted(tile)) return;
        const int64_t column = some.begin - out.begin;
        transforms_->output(products + (tile - tiles.begin) * schedule_.out_channels + column,
                            sizes_.products.point_stride, patch, some.size(),
                            {c.alpha, c.beta, c.bias != nullptr ? bias + column : nullptr});
      });
    }

    Run* const runs = scratch.take<Run>(tiles.size() * tiling_.size);
    size_t run_count = 0;
    int64_t direct_tiles = 0;
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      if (trusted(tile)) continue;
      const auto [image, rows, columns] = tiling_.place(tile);
      for (int64_t row = rows.begin; row < rows.end; ++row)
        runs[run_count++] = {image, {0, row, columns.begin}, columns.size()};
      ++direct_tiles;
    }
    if (direct_tiles > 0) direct_.compute(c, {runs, run_count}, out, scratch);
    return direct_tiles;
  }

  Correlator<T> direct_;
  const Transforms<T>* transforms_;
  Geometry geometry_;
  Tiling tiling_;
  Schedule schedule_;
  Sizes<T> sizes_;
};

std::string describe(const Schedule& s, bool prepared) {
  return fmt::format("blocks of {} tiles, {} in, {} out; {} input, {} filter", s.tiles, s.in_channels,
                     s.out_channels, s.staged_blocks > 0 ? "staged" : "fused",
                     !s.stages_filter ? "fused"
                     : prepared       ? "prepared"
                                      : "staged");
}

template <class T>
Offer offer(const Request& request, const Machine& machine, int tile) {
  const auto& conv = std::get<Conv>(request.problem.operation);
  const bool backward = request.problem.pass == Pass::backward_data,
             prepared = request.problem.pass == Pass::inference;
  const Geometry forward = geometry_of(conv), geometry = backward ? backward_geometry(forward) : forward;
  const Pipeline<T> pipeline({geometry, Tiling(geometry, tile), prepared, budget_of(request)}, machine);
  const int64_t groups = conv.groups, group_bytes = pipeline.prepared_bytes();
  const auto prepared_part = [=](const Call& call, int64_t group) {
    return Arena(call.prepared + group * group_bytes, group_bytes);
  };

  const Schedule& s = pipeline.schedule();
  Offer offer{.detail = describe(s, prepared),
              .seconds = static_cast<double>(groups) * s.cycles / Machine::cycles_per_second,
              .workspace_bytes = static_cast<size_t>(pipeline.workspace_bytes())};
  offer.run = [=](const Call& call) {
    for (int64_t group = 0; group < groups; ++group) {
      pipeline.run(backward ? backward_correlation<T>(forward, call, group, 0)
                            : forward_correlation<T>(forward, call, group),
                   prepared ? std::optional(prepared_part(call, group)) : std::nullopt, call);
    }
  };
  if (!prepared) return offer;

  offer.prepared_bytes = static_cast<size_t>(groups * group_bytes);
  offer.prepared_format =
      fmt::format("winograd {} for {}, {}, w={} groups={} dtype={}", tile, to_string(machine.simd),
                  s.stages_filter ? fmt::format("blocks of {}x{}", s.in_channels, s.out_channels) : "packed",
                  to_string(conv.w), groups, to_string(conv.dtype));
  offer.prepare = [=](const Call& call) {
    for (int64_t group = 0; group < groups; ++group) {
      pipeline.prepare(forward_correlation<T>(forward, call, group), prepared_part(call, group),
                       *call.executor);
    }
  };
  return offer;
}

}  // namespace
}  // namespace winograd

Offer offer_winograd(const Request& request, const Machine& machine, int tile) {
  if (auto refusal = winograd::refusal(request, tile)) return *refusal;
  return offer_for_type(std::get<Conv>(request.problem.operation).dtype,
                        [&]<class T>(T) { return winograd::offer<T>(request, machine, tile); });
}

}  // namespace anydnn::cpu
