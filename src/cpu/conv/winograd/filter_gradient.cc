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
// Takes:  most filters whose windows overlap (see applies.h), in any layout, given workspace.
// Loses:  with few channels, and with very few tiles.

#include "cpu/conv/filter_gradient.h"

#include <functional>
#include <memory>
#include <span>

#include "core/process_lock.h"
#include "cpu/conv/algorithms.h"
#include "cpu/conv/pixel_sum.h"
#include "cpu/conv/winograd/applies.h"
#include "cpu/conv/winograd/groups.h"
#include "cpu/conv/winograd/guard.h"
#include "cpu/conv/winograd/schedule.h"

namespace anydnn::cpu {
namespace winograd {
namespace {

template <class T>
class TileSum {
 public:
  TileSum(const Job& job, const Machine& machine)
      : gemm_(gemm_for<T>(machine.simd)),
        transforms_(machine.simd, job.tiling.height.method, job.tiling.width.method),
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
    const bool in_place = sizes_.gradients == 1 && gradient.beta == 0 && gradient.dw.has_rows();
    Progress progress{
        gradient, executor, in_place ? nullptr : workspace.take<T>(sizes_.gradients * sizes_.gradient), {}};

    for (int64_t first = 0; first < tiling_.count; first += sizes_.tiles_per_fold) {
      if (first > 0) fold(progress.partials, first == sizes_.tiles_per_fold, executor);
      const Range tiles = Range{0, tiling_.count}.piece(first, sizes_.tiles_per_fold);
      schedule_.staged_blocks > 0 ? sum_staged(tiles, staged, progress) : sum_fused(tiles, progress);
    }

    bool is_safe = false;
    compute([&] {
      is_safe = std::all_of(progress.guards.begin(), progress.guards.begin() + tiling_.terms,
                            std::mem_fn(&GradientGuard<T>::is_safe));
    });
    if (is_safe && !in_place) gradient.write_total(gemm_, progress.partials, sizes_.gradients, executor);
    return is_safe;
  }

 private:
  struct Progress {
    const FilterGradient<T>& gradient;
    Executor& executor;
    T* partials;  // null if dw itself is the only one
    std::array<GradientGuard<T>, max_terms> guards;

    void report(std::span<const GradientGuard<T>> seen) {
      const auto lock = lock_process();
      for (size_t term = 0; term < seen.size(); ++term) guards[term].merge(seen[term]);
    }
  };

  std::span<GradientGuard<T>> new_guards(Arena& scratch) const {
    const std::span guards(scratch.take<GradientGuard<T>>(tiling_.terms), static_cast<size_t>(tiling_.terms));
    std::ranges::uninitialized_value_construct(guards);
    return guards;
  }

  // Tiles that follow each other in the rows of consecutive blocks of V and Z.
  struct Transformed {
    const T* blocks;
    int64_t tiles;
  };

  static constexpr int64_t tiles_per_transform = 8;

  int64_t in_blocks() const { return ceil_div(tiling_.channels(), schedule_.in_channels); }
  int64_t blocks() const { return in_blocks() * ceil_div(geometry_.out_channels, schedule_.out_channels); }

  struct Block {
    Range out, in;
  };

  Block block_of(int64_t index, int64_t cut = 0, int64_t cuts = 1) const {
    return {Range{0, geometry_.out_channels}
                .piece(index / in_blocks() * schedule_.out_channels, schedule_.out_channels)
                .part(cut, cuts),
            Range{0, tiling_.channels()}.piece(index % in_blocks() * schedule_.in_channels,
                                               schedule_.in_channels)};
  }

  // Both of these overwrite every partial gradient, even one that gets no tiles.
  // Threads beyond the partial gradients share their blocks, at the price of transforming the same tiles.
  void sum_fused(Range tiles, Progress& progress) const {
    const int64_t cuts =
        std::clamp<int64_t>(ceil_div(progress.executor.threads(), schedule_.partials), 1, blocks());
    parallel_for(progress.executor, schedule_.partials * cuts, [&](int64_t task, Arena scratch) {
      const int64_t partial = task / cuts;
      const Range own_blocks = Range{0, blocks()}.part(task % cuts, cuts);
      const auto guard = new_guards(scratch);
      T* const own = scratch.take<T>(sizes_.tile_block);
      const Range share = tiles.part(partial, schedule_.partials);
      const int64_t steps = std::max<int64_t>(1, ceil_div(share.size(), schedule_.tiles));
      for (int64_t step = 0; step < steps; ++step) {
        const Range some = share.part(step, steps);
        for (int64_t row = 0; row < some.size(); row += tiles_per_transform)
          transform(some, row, own, progress.gradient, guard, scratch);
        Fetcher fetcher;
        fetch(fetcher, progress.gradient, tiles.piece(some.end, some.size()));
        fetcher.spread_over(
            gemm_.work(geometry_.out_channels * tiling_.points(), tiling_.channels(), some.size()) /
            real(cuts));
        for (int64_t block = own_blocks.begin; block < own_blocks.end; ++block) {
          add_block({own, some.size()}, block_of(block), partial, step == 0, progress, fetcher.or_null(),
                    scratch);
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
        const auto guard = new_guards(scratch);
        transform(round.piece(first + task / parts * schedule_.tiles, schedule_.tiles),
                  task % parts * tiles_per_transform, staged + task / parts * sizes_.tile_block,
                  progress.gradient, guard, scratch);
        progress.report(guard);
      });
      // Only many threads cut a block's output channels further.
      const int64_t cuts = std::min(ceil_div(progress.executor.threads(), schedule_.partials * blocks()),
                                    ceil_div(schedule_.out_channels, 2));
      parallel_for(
          progress.executor, schedule_.partials * blocks() * cuts, [&](int64_t index, Arena scratch) {
            const int64_t task = index / cuts;
            const int64_t partial = task / blocks();
            const Range share = Range{0, round.size()}.part(partial, schedule_.partials, schedule_.tiles);
            const Range next = tiles.piece(round.end, progress.gradient.is_large ? round.size() : 0)
                                   .part(index, schedule_.partials * blocks() * cuts);
            Fetcher fetcher;
            fetch(fetcher, progress.gradient, next);
            fetcher.spread_over(
                gemm_.work(schedule_.out_channels * tiling_.points(), schedule_.in_channels, share.size()) *
                0.9);
            add_block({staged + share.begin / schedule_.tiles * sizes_.tile_block, share.size()},
                      block_of(task % blocks(), index % cuts, cuts), partial, first == tiles.begin, progress,
                      fetcher.or_null(), scratch);
          });
    }
  }

  void fetch(Fetcher& fetcher, const FilterGradient<T>& gradient, Range tiles) const {
    fetch_tiles(fetcher, tiling_, tiles, gradient.x, Covering::input, {0, geometry_.in_channels});
    fetch_tiles(fetcher, tiling_, tiles, gradient.dy, Covering::output, {0, geometry_.out_channels});
  }

  // Steps 1 and 2 for a few rows of a block. The guard's shortcut depends on which tiles it sees together, so
  // those must not follow from the threads.
  void transform(Range block, int64_t row, T* to, const FilterGradient<T>& gradient,
                 std::span<GradientGuard<T>> guards, Arena scratch) const {
    const Range tiles = block.piece(block.begin + row, tiles_per_transform);
    if (tiles.empty()) return;
    const int64_t x_size = tiling_.terms * tiling_.points(), dy_size = tiling_.outputs();
    T* const x = scratch.take<T>(tiles.size() * (x_size + dy_size));
    T* const dy = x + tiles.size() * x_size;
    std::fill_n(x, tiles.size() * (x_size + dy_size), T{0});
    const auto of = [&](const View<const T>& image, Covering covering, Arena room) {
      return TileTransform<T>(gemm_, transforms_, tiling_, image, covering, room);
    };
    of(gradient.x, Covering::input, scratch)(tiles, {0, tiling_.channels()}, sizes_.x,
                                             to + row * sizes_.x.width, x);
    of(gradient.dy, Covering::output, scratch)(tiles, {0, geometry_.out_channels}, sizes_.dy,
                                               to + sizes_.dy_offset + row * sizes_.dy.width, dy);

    for (int64_t i = 0; i < tiles.size(); ++i) {
      const Tiling::Place place = tiling_.place(tiles.begin + i);
      for (int64_t term = 0; term < tiling_.terms; ++term) {
        guards[static_cast<size_t>(term)].add_tile(
            tiling_, place, tiling_.term(term), x + i * x_size + term * tiling_.points(), dy + i * dy_size);
      }
    }
  }

  // Steps 3 and 4 for one block of channels.
  void add_block(Transformed from, const Block& block, int64_t partial, bool is_first,
                 const Progress& progress, Fetcher* fetcher, Arena scratch) const {
    const Range out = block.out, in = block.in;
    if (out.empty()) return;
    const int64_t out_block = out.begin / schedule_.out_channels, in_block = in.begin / schedule_.in_channels;
    T* const products = scratch.take<T>(sizes_.products.block_stride);
    const T** const a_rows = scratch.take<const T*>(out.size());
    T** const c_rows = scratch.take<T*>(out.size());
    for (int64_t k = 0; k < out.size(); ++k) {
      a_rows[k] = from.blocks + sizes_.dy_offset + out_block * sizes_.dy.block_stride +
                  (out.begin + k) % schedule_.out_channels;
      c_rows[k] = products + k * schedule_.in_channels;
    }
    for (int64_t i = 0; i == 0 || i * schedule_.tiles < from.tiles; ++i) {
      multiply_points<T>(
          gemm_, tiling_, in,
          {.rows = out.size(),
           .columns = in.size(),
           .depth = std::min(schedule_.tiles, from.tiles - i * schedule_.tiles),
           .a_rows = a_rows,
           .a_offset = i * sizes_.tile_block,
           .a_step = schedule_.out_channels,
           .b = {from.blocks + i * sizes_.tile_block + in_block * sizes_.x.block_stride, gemm_.panel_width},
           .b_step = schedule_.in_channels,
           .c_rows = c_rows,
           .beta = i == 0 ? T{0} : T{1},
           .fetcher = fetcher},
          sizes_.dy, sizes_.x, sizes_.products);
    }

    const bool in_place = progress.partials == nullptr;
    const View<T> to = in_place ? progress.gradient.dw
                                : progress.gradient.as_filter(progress.partials + partial * sizes_.gradient);
    // Taps that a piece lacks go nowhere. They alone depend on the points that it skipped.
    T* const nowhere = scratch.take<T>(schedule_.in_channels);
    tiling_.for_each_term(in, [&](int64_t term, Range channels, int64_t column) {
      const auto [depth_tap, rows, columns] = tiling_.term(term);
      std::array<T*, max_taps * max_taps> patch;
      patch.fill(nowhere);
      const int64_t down = rows.count > 1 ? rows.step * to.strides[1] : 0,
                    across = columns.count > 1 ? columns.step * to.strides[2] : 0;
      for (int64_t k = 0; k < out.size(); ++k) {
        T* const first = to.at(out.begin + k, {depth_tap, rows.first, columns.first}, channels.begin);
        for (int64_t i = 0; i < rows.count; ++i) {
          for (int64_t j = 0; j < columns.count; ++j)
            patch[static_cast<size_t>(i * tiling_.width.method.taps + j)] = first + i * down + j * across;
        }
        transforms_.filter_gradient(c_rows[k] + column, sizes_.products.point_stride, patch.data(),
                                    channels.size(), {in_place ? progress.gradient.alpha : 1},
                                    is_first ? 0 : 1);
      }
    });
  }

  // Adds the partial gradients to the total, which lies behind them.
  void fold(T* partials, bool is_first, Executor& executor) const {
    const int64_t size = sizes_.gradient,
                  tasks = task_count(executor, static_cast<double>(schedule_.partials * size));
    parallel_for(executor, tasks, [&](int64_t task, Arena) {
      const Range some = Range{0, size}.part(task, tasks);
      for (int64_t i = 0; i < schedule_.partials; ++i) {
        gemm_.blend(1, some.size(), 1, {partials + i * size + some.begin}, is_first && i == 0 ? 0 : 1,
                    {partials + schedule_.partials * size + some.begin});
      }
    });
  }

  Gemm<T> gemm_;
  Transforms<T> transforms_;
  Geometry geometry_;
  Tiling tiling_;
  FilterSchedule schedule_;
  FilterSizes<T> sizes_;
};

template <class T>
Offer offer(const ConvJob& job, const Machine& machine, int tile) {
  const Tiling tiling(job.forward, tile, gemm_for<T>(machine.simd).lanes);
  if (auto refused = refusal(job, tiling, tile)) return *refused;
  const int64_t copies = has_small_groups(job) ? job.groups : 1;  // of the workspace
  const TileSum<T> sum(
      {job.forward, tiling, false, job.has_rows(),
       (copies > 1 ? std::min(job.workspace_budget, most_workspace) : job.workspace_budget) / copies},
      machine);
  ConvJob one_group = job;
  one_group.groups = 1;
  one_group.workspace_budget = sum.workspace_bytes();
  const PixelSum<T> direct(one_group, machine);
  const int64_t groups = job.groups;

  const auto run = [=](const Call& call) {
    for_each_group(job, call, [&](int64_t group, Call own) {
      own.workspace += group % copies * sum.workspace_bytes();
      call.tiles->all += tiling.count;
      if (sum.run({job, call, group}, {own.workspace, sum.workspace_bytes()}, *own.executor)) return;
      call.tiles->direct += tiling.count;
      direct.run(own, group);
    });
  };
  const FilterSchedule& s = sum.schedule();
  return {.detail = fmt::format("{} in blocks of {} tiles, {} in, {} out, {} partial; {} tiles",
                                describe(tiling), s.tiles, s.in_channels, s.out_channels, s.partials,
                                s.staged_blocks > 0 ? "staged" : "fused"),
          .seconds = real(groups) * s.cycles * penalty_for_groups(job) / Machine::cycles_per_second,
          .workspace_bytes = static_cast<size_t>(copies * sum.workspace_bytes()),
          .run = run};
}

}  // namespace
}  // namespace winograd

Offer offer_winograd_gradient(const ConvJob& job, const Machine& machine, int tile) {
  if (auto refusal = winograd::refusal(job)) return *refusal;
  return with_compute_type(job.dtype, [&]<class T>(T) { return winograd::offer<T>(job, machine, tile); });
}

}  // namespace anydnn::cpu
