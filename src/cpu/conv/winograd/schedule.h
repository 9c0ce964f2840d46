// How Winograd's work is cut to fit the caches, chosen by a cost model.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "cpu/conv/winograd/points.h"
#include "cpu/runtime/machine.h"

namespace anydnn::cpu::winograd {

inline constexpr int64_t most_workspace = int64_t{64} << 20;

struct Job {
  Geometry geometry;
  Tiling tiling;
  bool prepared;
  bool in_place;  // whether the images are expected to have rows
  int64_t workspace_budget;
};

// For the forward and backward-data passes. A task takes a block of tiles and, a block of output channels at
// a time, gathers their products in scratch. Each of the two factors either waits in the workspace, staged
// there by an earlier round of tasks, or is transformed by the task itself.
struct Schedule {
  int64_t tiles = 0;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  bool stages_filter = false;
  int64_t staged_blocks = 0;  // of tiles at a time; 0 if tasks transform their own
  bool keeps_input = false;   // a task's own transformed tiles serve all its output channels
  double cycles = 0;
};

// For the backward-filter pass. A task adds the products of some blocks of tiles to one of several partial
// gradients. Either the transformed tiles wait in the workspace and it takes one block of the gradient, or it
// transforms its own tiles and takes all blocks.
struct FilterSchedule {
  int64_t tiles = 0;
  int64_t in_channels = 0;
  int64_t out_channels = 0;
  int64_t staged_blocks = 0;  // of tiles at a time; 0 if tasks transform their own
  int64_t partials = 1;
  double cycles = 0;
};

// Where things lie in memory under a Schedule. Sizes count elements.
template <class T>
struct Sizes {
  Sizes(const Job& job, const Schedule& s)
      : input(job.tiling.points(), s.tiles, s.in_channels),
        filter(job.tiling.points(), s.in_channels, s.out_channels),
        products(job.tiling.points(), s.tiles, s.out_channels),
        tile_block(input.size(job.tiling.channels())),
        filter_block(ceil_div(job.tiling.channels(), s.in_channels) * filter.block_stride),
        whole_filter(s.stages_filter ? ceil_div(job.geometry.out_channels, s.out_channels) * filter_block
                                     : 0),
        workspace_bytes(Arena::bytes_for<T>(job.prepared ? 0 : whole_filter) +
                        Arena::bytes_for<T>(s.staged_blocks * tile_block) +
                        Arena::bytes_for<bool>(s.staged_blocks * s.tiles)) {
    const int64_t own_input = s.staged_blocks > 0 ? 0
                                                  : (s.keeps_input ? tile_block : input.block_stride) +
                                                        s.tiles * job.tiling.terms * job.tiling.points();
    const int64_t own_filter =
        s.stages_filter ? 0 : filter.block_stride + (job.tiling.taps() + 2) * filter.point_stride;
    scratch_bytes = Arena::bytes_for<T>(products.block_stride + own_input + own_filter);
  }

  PointBlocks<T> input, filter, products;
  int64_t tile_block, filter_block, whole_filter;
  int64_t workspace_bytes;
  int64_t scratch_bytes;  // but for small tables
};

// Likewise under a FilterSchedule.
template <class T>
struct FilterSizes {
  // After this many additions the partial gradients are folded into a total, which keeps running sums short.
  static constexpr int64_t additions_per_fold = 64;

  FilterSizes(const Job& job, const FilterSchedule& s)
      : x(job.tiling.points(), s.tiles, s.in_channels),
        dy(job.tiling.points(), s.tiles, s.out_channels),
        products(job.tiling.points(), s.out_channels, s.in_channels),
        dy_offset(x.size(job.tiling.channels())),
        tile_block(dy_offset + dy.size(job.geometry.out_channels)),
        gradient(job.geometry.out_channels * job.geometry.depth()),
        tiles_per_fold(additions_per_fold * std::max(s.staged_blocks, s.partials) * s.tiles),
        gradients(s.partials + (job.tiling.count > tiles_per_fold ? 1 : 0)),
        workspace_bytes(Arena::bytes_for<T>(s.staged_blocks * tile_block) +
                        Arena::bytes_for<T>(gradients * gradient)),
        scratch_bytes(Arena::bytes_for<T>(products.block_stride + (s.staged_blocks > 0 ? 0 : tile_block))) {}

  PointBlocks<T> x, dy, products;
  int64_t dy_offset, tile_block, gradient, tiles_per_fold, gradients;
  int64_t workspace_bytes, scratch_bytes;
};

// There always is one: without workspace, tasks transform both factors.
// If one is given, as for another phase of the same pass, the search is saved by taking its kind.
template <class T>
Schedule schedule(const Job& job, const Machine& machine, const std::optional<Schedule>& like);

// The one that needs the least workspace, if none fits the budget.
template <class T>
FilterSchedule filter_schedule(const Job& job, const Machine& machine);

}  // namespace anydnn::cpu::winograd
