// Winograd for the backward-filter pass: the adjoint of the forward algorithm, with the same saving.
//
//   1. input     V = B^T x B             [point][tile][in channel]
//   2. gradient  Z = A dy A^T            [point][tile][out channel]
//   3. product   M = Z^T V               [point][out channel][in channel], summed over tiles
//   4. filter    dw += G^T M G
//
// A block of M goes through steps 3 and 4 in a task's scratch, so what is summed over the batch has only the
// filter's own size. With few channels V and Z fit there too; with many they are shared through the
// workspace. The guard's verdict comes with the last tile. dw is not blended before it, so the direct method
// can take over.
//
// Takes:  3x3 filters at stride 1 and dilation 1, in any layout, given workspace.
// Loses:  with few channels, and with very few tiles.

#include "cpu/conv/filter_gradient.h"

#include "core/process_lock.h"
#include "cpu/conv/algorithms.h"
#include "cpu/conv/pixel_sum.h"
#include "cpu/conv/winograd/applies.h"
#include "cpu/conv/winograd/guard.h"
#include "cpu/conv/winograd/schedule.h"

namespace anydnn::cpu {
namespace winograd {
namespace {

template <class T>
class TileSum {
 public:
  TileSum(const Job& job, const Machine& machine)
      : gemm_(&gemm_for<T>(machine.simd)),
        transforms_(&transforms_for<T>(machine.simd, static_cast<int>(job.tiling.size))),
        geometry_(job.geometry),
        tiling_(job.tiling),
        schedule_(filter_schedule<T>(job, machine)),
        sizes_(job, schedule_) {}

  const FilterSchedule& schedule() const { return schedule_; }
  int64_t workspace_bytes() const { return sizes_.workspace_bytes; }

  // False if the guard objects; what dw held is then intact, or was not needed.
  bool run(const FilterGradient<T>& gradient, Arena workspace, Executor& executor) const {
    T* const staged = workspace.take<T>(schedule_.staged_blocks * sizes_.tile_block);
    // A large filter is not worth writing twice.
    const bool in_place = sizes_.gradients == 1 && gradient.beta == 0 && gradient.dw.channel_stride == 1;
    Progress progress{
        gradient, executor, in_place ? nullptr : workspace.take<T>(sizes_.gradients * sizes_.gradient), {}};

    for (int64_t first = 0; first < tiling_.count; first += sizes_.tiles_per_fold) {
      if (first > 0) fold(progress.partials, first == sizes_.tiles_per_fold, executor);
      const Range tiles = Range{0, tiling_.count}.piece(first, sizes_.tiles_per_fold);
      schedule_.staged_blocks > 0 ? sum_staged(tiles, staged, progress) : sum_fused(tiles, progress);
    }

    bool is_safe = false;
    parallel_for(executor, 1, [&](int64_t, Arena) { is_safe = progress.guard.is_safe(); });
    if (is_safe && !in_place) gradient.write_total(*gemm_, progress.partials, sizes_.gradients, executor);
    return is_safe;
  }

 private:
  struct Progress {
    const FilterGradient<T>& gradient;
    Executor& executor;
    T* partials;  // null if dw itself is the only one
    GradientGuard<T> guard;

    void report(const GradientGuard<T>& seen) {
      const auto lock = lock_process();
      guard.merge(seen);
    }
  };

  // Tiles that follow each other in the rows of consecutive blocks of V and Z.
  struct Transformed {
    const T* blocks;
    int64_t tiles;
  };

  static constexpr int64_t tiles_per_transform = 8;

  int64_t in_blocks() const { return ceil_div(geometry_.in_channels, schedule_.in_channels); }
  int64_t blocks() const { return in_blocks() * ceil_div(geometry_.out_channels, schedule_.out_channels); }

  // Both of these overwrite every partial gradient, even one that gets no tiles.
  void sum_fused(Range tiles, Progress& progress) const {
    parallel_for(progress.executor, schedule_.partials, [&](int64_t partial, Arena scratch) {
      GradientGuard<T> guard;
      T* const own = scratch.take<T>(sizes_.tile_block);
      const Range share = tiles.part(partial, schedule_.partials);
      const int64_t steps = std::max<int64_t>(1, ceil_div(share.size(), schedule_.tiles));
      for (int64_t step = 0; step < steps; ++step) {
        const Range some = share.part(step, steps);
        for (int64_t row = 0; row < some.size(); row += tiles_per_transform)
          transform(some, row, own, progress.gradient, guard, scratch);
        Lookahead lookahead;
        const Range next = tiles.piece(some.end, some.size());
        lookahead.add(tiling_, next, progress.gradient.x, Covering::input, geometry_.in_channels);
        lookahead.add(tiling_, next, progress.gradient.dy, Covering::output, geometry_.out_channels);
        lookahead.spread_over(blocks() * tiling_.points());
        for (int64_t block = 0; block < blocks(); ++block) {
          add_block({own, some.size()}, block, partial, step == 0, progress, lookahead, scratch);
        }
      }
      progress.report(guard);
    });
  }

  void sum_staged(Range tiles, T* staged, Progress& progress) const {
    const int64_t parts = ceil_div(schedule_.tiles, tiles_per_transform);
    for (int64_t first = tiles.begin; first < tiles.end; first += schedule_.staged_blocks * schedule_.tiles) {
      const Range round = tiles.piece(first, schedule_.staged_blocks * schedule_.tiles);
      const int64_t tasks = ceil_div(round.size(), schedule_.tiles) * parts;
      parallel_for(progress.executor, tasks, [&](int64_t task, Arena scratch) {
        GradientGuard<T> guard;
        transform(round.piece(first + task / parts * schedule_.tiles, schedule_.tiles),
                  task % parts * tiles_per_transform, staged + task / parts * sizes_.tile_block,
                  progress.gradient, guard, scratch);
        progress.report(guard);
      });
      parallel_for(progress.executor, schedule_.partials * blocks(), [&](int64_t task, Arena scratch) {
        const int64_t partial = task / blocks();
        const Range share = Range{0, round.size()}.part(partial, schedule_.partials, schedule_.tiles);
        Lookahead none;
        add_block({staged + share.begin / schedule_.tiles * sizes_.tile_block, share.size()}, task % blocks(),
                  partial, first == tiles.begin, progress, none, scratch);
      });
    }
  }

  // Steps 1 and 2 for a few rows of a block. The guard's shortcut depends on which tiles it sees together, so
  // those must not follow from the threads.
  void transform(Range block, int64_t row, T* to, const FilterGradient<T>& gradient, GradientGuard<T>& guard,
                 Arena scratch) const {
    const Range tiles = block.piece(block.begin + row, tiles_per_transform);
    if (tiles.empty()) return;
    const auto measured = [&](const View<const T>& image, Covering covering, int64_t channels,
                              const PointBlocks<T>& layout, T* points) {
      T* const magnitudes = scratch.take<T>(tiles.size() * tiling_.points());
      std::fill_n(magnitudes, tiles.size() * tiling_.points(), T{0});
      Arena rest = scratch;
      transform_tiles(*transforms_,
                      covering == Covering::input ? transforms_->input : transforms_->output_gradient,
                      Patches<const T>(*gemm_, tiling_, image, covering, rest), tiles, {0, channels}, layout,
                      points + row * layout.width, magnitudes);
      return magnitudes;
    };
    const T* const x = measured(gradient.x, Covering::input, geometry_.in_channels, sizes_.x, to);
    const T* const dy =
        measured(gradient.dy, Covering::output, geometry_.out_channels, sizes_.dy, to + sizes_.dy_offset);

    for (int64_t i = 0; i < tiles.size(); ++i)
      guard.add_tile(tiling_, tiles.begin + i, x + i * tiling_.points(),
                     dy + i * tiling_.size * tiling_.size);
  }

  // Steps 3 and 4 for one block of channels.
  void add_block(Transformed from, int64_t block, int64_t partial, bool is_first, const Progress& progress,
                 Lookahead& lookahead, Arena scratch) const {
    const int64_t out_block = block / in_blocks(), in_block = block % in_blocks();
    const Range out =
        Range{0, geometry_.out_channels}.piece(out_block * schedule_.out_channels, schedule_.out_channels);
    const Range in =
        Range{0, geometry_.in_channels}.piece(in_block * schedule_.in_channels, schedule_.in_channels);
    T* const products = scratch.take<T>(sizes_.products.block_stride);
    const T** const a_rows = scratch.take<const T*>(out.size());
    T** const c_rows = scratch.take<T*>(out.size());
    for (int64_t k = 0; k < out.size(); ++k) {
      a_rows[k] = from.blocks + sizes_.dy_offset + out_block * sizes_.dy.block_stride + k;
      c_rows[k] = products + k * schedule_.in_channels;
    }
    for (int64_t i = 0; i == 0 || i * schedule_.tiles < from.tiles; ++i) {
      multiply_points<T>(
          *gemm_,
          {.rows = out.size(),
           .columns = in.size(),
           .depth = std::min(schedule_.tiles, from.tiles - i * schedule_.tiles),
           .a_rows = a_rows,
           .a_offset = i * sizes_.tile_block,
           .a_step = schedule_.out_channels,
           .b = {from.blocks + i * sizes_.tile_block + in_block * sizes_.x.block_stride, gemm_->panel_width},
           .b_step = schedule_.in_channels,
           .c_rows = c_rows,
           .beta = i == 0 ? T{0} : T{1}},
          sizes_.dy, sizes_.x, sizes_.products, lookahead);
    }

    View<T> to = progress.gradient.dw;
    Finish<T> finish{progress.gradient.alpha, is_first ? T{0} : T{1}};
    if (progress.partials != nullptr) {
      to = progress.gradient.as_filter(progress.partials + partial * sizes_.gradient);
      finish.alpha = 1;
    }
    for (int64_t k = 0; k < out.size(); ++k) {
      std::array<T*, taps * taps> patch;
      for (int64_t tap = 0; tap < taps * taps; ++tap) {
        patch[static_cast<size_t>(tap)] = to.at(out.begin + k, {0, tap / taps, tap % taps}, in.begin);
      }
      transforms_->filter_gradient(c_rows[k], sizes_.products.point_stride, patch.data(), in.size(), finish);
    }
  }

  // Adds the partial gradients to the total, which lies behind them.
  void fold(T* partials, bool is_first, Executor& executor) const {
    const int64_t size = sizes_.gradient,
                  tasks = task_count(executor, static_cast<double>(schedule_.partials * size));
    parallel_for(executor, tasks, [&](int64_t task, Arena) {
      const Range some = Range{0, size}.part(task, tasks);
      for (int64_t i = 0; i < schedule_.partials; ++i) {
        gemm_->blend(1, some.size(), 1, {partials + i * size + some.begin}, is_first && i == 0 ? 0 : 1,
                     {partials + schedule_.partials * size + some.begin});
      }
    });
  }

  const Gemm<T>* gemm_;
  const Transforms<T>* transforms_;
  Geometry geometry_;
  Tiling tiling_;
  FilterSchedule schedule_;
  FilterSizes<T> sizes_;
};

template <class T>
Offer offer(const Request& request, const Machine& machine, int tile) {
  const auto& conv = std::get<Conv>(request.problem.operation);
  const Geometry geometry = geometry_of(conv);
  const Tiling tiling(geometry, tile);
  const TileSum<T> sum({geometry, tiling, false, budget_of(request)}, machine);
  const PixelSum<T> direct(geometry, 1, sum.workspace_bytes(), machine);
  const int64_t groups = conv.groups;

  const auto run = [=](const Call& call) {
    for (int64_t group = 0; group < groups; ++group) {
      call.tiles->all += tiling.count;
      if (sum.run({geometry, call, group}, {call.workspace, sum.workspace_bytes()}, *call.executor)) continue;
      call.tiles->direct += tiling.count;
      direct.run(call, group);
    }
  };
  const FilterSchedule& s = sum.schedule();
  return {
      .detail = fmt::format("blocks of {} tiles, {} in, {} out, {} partial; {} tiles", s.tiles, s.in_channels,
                            s.out_channels, s.partials, s.staged_blocks > 0 ? "staged" : "fused"),
      .seconds = static_cast<double>(groups) * s.cycles / Machine::cycles_per_second,
      .workspace_bytes = static_cast<size_t>(sum.workspace_bytes()),
      .run = run};
}

}  // namespace
}  // namespace winograd

Offer offer_winograd_filter(const Request& request, const Machine& machine, int tile) {
  if (auto refusal = winograd::refusal(request, tile)) return *refusal;
  return offer_for_type(std::get<Conv>(request.problem.operation).dtype,
                        [&]<class T>(T) { return winograd::offer<T>(request, machine, tile); });
}

}  // namespace anydnn::cpu
