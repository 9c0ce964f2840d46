// Winograd for the backward-filter pass: the adjoint of the forward algorithm, with the same saving.
//
//   1. input     V = B^T x B             [point][tile][in channel]
//   2. gradient  Z = A dy A^T            [point][tile][out channel]
//   3. product   M = Z^T V               [point][out channel][in channel], summed over tiles
//   4. filter    dw += G^T M G
//
// Steps 1 and 2 fill the workspace with as many tiles as stay in the shared cache. Each task then takes a
// block of M through steps 3 and 4 in its scratch, so that all that is kept between rounds has the filter's
// own size. The guard's verdict comes with the last tile; dw is not blended before it, and the direct method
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
    T* const staged = workspace.take<T>(schedule_.staged_blocks * (sizes_.x_block + sizes_.dy_block));
    T* const partials = workspace.take<T>(sizes_.gradients * sizes_.gradient);
    // A large filter is not worth writing twice.
    const bool in_place = sizes_.gradients == 1 && gradient.beta == 0 && gradient.dw.channel_stride == 1;

    GradientGuard<T> guard;
    const int64_t round_tiles = schedule_.staged_blocks * schedule_.tiles;
    for (int64_t round = 0; round < sizes_.rounds; ++round) {
      const Range tiles = Range{0, tiling_.count}.piece(round * round_tiles, round_tiles);
      stage(gradient, tiles, staged, guard, executor);
      const int64_t since_fold = round % FilterSizes<T>::rounds_per_fold;
      if (since_fold == 0 && round > 0) fold(partials, round == FilterSizes<T>::rounds_per_fold, executor);

      const int64_t in_blocks = ceil_div(geometry_.in_channels, schedule_.in_channels);
      const int64_t blocks = in_blocks * ceil_div(geometry_.out_channels, schedule_.out_channels);
      parallel_for(executor, schedule_.partials * blocks, [&](int64_t task, Arena scratch) {
        const int64_t partial = task / blocks;
        const Finish<T> finish{in_place ? gradient.alpha : T{1}, since_fold == 0 ? T{0} : T{1}};
        sum_block(staged, tiles.size(), partial, task % blocks / in_blocks, task % in_blocks,
                  in_place ? gradient.dw : as_filter(partials + partial * sizes_.gradient), finish, scratch);
      });
    }

    bool is_safe = false;
    parallel_for(executor, 1, [&](int64_t, Arena) { is_safe = guard.is_safe(); });
    if (is_safe && !in_place) gradient.write_total(*gemm_, partials, sizes_.gradients, executor);
    return is_safe;
  }

 private:
  View<T> as_filter(T* sums) const {
    View<T> view;
    view.data = sums;
    view.outer_stride = geometry_.depth();
    view.strides = {0, taps * geometry_.in_channels, geometry_.in_channels};
    return view;
  }

  // Steps 1 and 2. The tasks follow from the problem alone, because the guard's shortcut depends on them.
  void stage(const FilterGradient<T>& gradient, Range tiles, T* staged, GradientGuard<T>& guard,
             Executor& executor) const {
    const int64_t task_tiles = even_block(schedule_.tiles, 8);
    const int64_t parts = ceil_div(schedule_.tiles, task_tiles);
    parallel_for(executor, ceil_div(tiles.size(), schedule_.tiles) * parts, [&](int64_t task, Arena scratch) {
      const Range block = tiles.piece(tiles.begin + task / parts * schedule_.tiles, schedule_.tiles);
      const int64_t row = task % parts * task_tiles;
      const Range some = block.piece(block.begin + row, task_tiles);
      if (some.empty()) return;
      const auto transform = [&](const View<const T>& image, Covering covering, int64_t channels,
                                 const PointBlocks<T>& blocks, T* to) {
        const Patches<const T> patches(*gemm_, tiling_, image, covering, scratch);
        T* const magnitudes = scratch.take<T>(some.size() * patches.pixels());
        std::fill_n(magnitudes, some.size() * patches.pixels(), T{0});
        transform_tiles(*transforms_,
                        covering == Covering::input ? transforms_->input : transforms_->output_gradient,
                        patches, some, {0, channels}, blocks, to + row * blocks.width, magnitudes);
        return magnitudes;
      };
      T* const to = staged + task / parts * (sizes_.x_block + sizes_.dy_block);
      const T* const x = transform(gradient.x, Covering::input, geometry_.in_channels, sizes_.x, to);
      const T* const dy =
          transform(gradient.dy, Covering::output, geometry_.out_channels, sizes_.dy, to + sizes_.x_block);

      GradientGuard<T> own;
      for (int64_t i = 0; i < some.size(); ++i)
        own.add_tile(tiling_, x + i * tiling_.points(), dy + i * tiling_.size * tiling_.size);
      const auto lock = lock_process();
      guard.merge(own);
    });
  }

  // Steps 3 and 4 for one block of channels, over every staged block of tiles that falls to `partial`.
  void sum_block(const T* staged, int64_t tile_count, int64_t partial, int64_t out_block, int64_t in_block,
                 const View<T>& to, const Finish<T>& finish, Arena scratch) const {
    constexpr int64_t bytes = sizeof(T);
    const Range out =
        Range{0, geometry_.out_channels}.piece(out_block * schedule_.out_channels, schedule_.out_channels);
    const Range in =
        Range{0, geometry_.in_channels}.piece(in_block * schedule_.in_channels, schedule_.in_channels);
    T* const products = scratch.take<T>(sizes_.products.block_stride);
    const T** const a_rows = scratch.take<const T*>(out.size());
    T** const c_rows = scratch.take<T*>(out.size());
    for (int64_t k = 0; k < out.size(); ++k) {
      a_rows[k] = staged + sizes_.x_block + out_block * sizes_.dy.block_stride + k;
      c_rows[k] = products + k * schedule_.in_channels;
    }

    const int64_t pf = 3;
    // The first block counts even if the last round left it empty, since it is what clears the products.
    for (int64_t block = partial; block == partial || block * schedule_.tiles < tile_count;
         block += schedule_.partials) {
      const int64_t start = block * (sizes_.x_block + sizes_.dy_block);
      Product<T> product{
          .rows = out.size(),
          .columns = in.size(),
          .depth = std::clamp<int64_t>(tile_count - block * schedule_.tiles, 0, schedule_.tiles),
          .a_rows = a_rows,
          .a_offset = start,
          .a_step = schedule_.out_channels,
          .b = {staged + start + in_block * sizes_.x.block_stride, gemm_->panel_width},
          .b_step = schedule_.in_channels,
          .c_rows = c_rows,
          .beta = block == partial ? T{0} : T{1}};
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        if (pf & 1)
          product.next_a = {a_rows[0] + product.a_offset + sizes_.dy.point_stride,
                            product.depth * product.a_step * bytes};
        if (pf & 2)
          product.next_b = {product.b.data + sizes_.x.point_stride, product.depth * product.b_step * bytes};
        gemm_->multiply(product);
        product.a_offset += sizes_.dy.point_stride;
        product.b.data += sizes_.x.point_stride;
        product.c_offset += sizes_.products.point_stride;
      }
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
  return {.detail = fmt::format("blocks of {} tiles, {} in, {} out; {} staged, {} partial sums", s.tiles,
                                s.in_channels, s.out_channels, s.staged_blocks, s.partials),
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
