// The reduction engine: sum each channel over its positions, make coefficients of the totals, and apply them.
//
// A task takes a team of channels from start to end, and finds them in its cache the second time. If that
// gives too few tasks, the positions are cut into chunks too, whose totals are merged in order. Chunks follow
// from the problem alone, so the bits do not depend on the threads. Their totals lie on the caller's stack,
// or in the workspace if they are many.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/layers/division.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

// For some channels, field by field. Beyond the count, what they hold is up to the job.
struct Totals {
  double *counts, *firsts, *seconds;

  Totals from(int64_t index) const { return {counts + index, firsts + index, seconds + index}; }
};

// The state of a team's channels, or of a tile's. Coefficients are readable in whole vectors.
template <class T>
struct Channels : Totals {
  std::array<T*, coefficient_count> coefficients{};
  Orientation orientation = Orientation::along;
  int64_t first_position = 0;  // of a tile that is not folded

  int64_t count_in(const Tile<T>& tile) const {
    return orientation == Orientation::along ? tile.rows : tile.columns;
  }
  int64_t depth_of(const Tile<T>& tile) const {
    return orientation == Orientation::along ? tile.columns : tile.rows;
  }
};

// An operation's steps, in the order in which they happen to a team. All run inside tasks.
template <class T>
class ChannelJob {
 public:
  // Sets coefficients. May be called more than once.
  virtual void start(Range /*team*/, const Channels<T>& /*state*/) const {}
  // Adds the tile to its channels' totals, which start as zeros.
  virtual void reduce(const Tile<T>& /*tile*/, const Channels<T>& /*state*/) const {}
  // Either count may be zero.
  virtual void merge(int64_t channels, const Totals& from, const Totals& to) const {
    for (int64_t c = 0; c < channels; ++c) {
      to.counts[c] += from.counts[c];
      to.firsts[c] += from.firsts[c];
      to.seconds[c] += from.seconds[c];
    }
  }
  // Called once, even if there are no positions. The coefficients are those from start().
  virtual void finish(Range /*team*/, const Channels<T>& /*state*/) const {}
  virtual void apply(const Tile<T>& /*tile*/, const Channels<T>& /*state*/) const {}
  // In the place of apply() beyond a sample's length, with only the operands that that writes.
  virtual void clear(const Tile<T>& /*tile*/) const {}

 protected:
  ~ChannelJob() = default;
};

// If a step uses none, it is left out; finish() goes with reduce().
struct ChannelOperands : TileOperands {
  PerOperand<Use> in_reduce{}, in_apply{};
  bool may_fold = true;
};

// What a plan keeps of the engine.
template <class T>
class ChannelEngine {
 public:
  // For that many tensors like `usual`, all but one read twice. Its workspace is within the budget.
  ChannelEngine(const Machine& machine, const Tensor& usual, const Grouping& grouping, int tensors,
                size_t budget);

  size_t workspace_bytes() const { return workspace_bytes_; }

  void run(const Call& call, const ChannelOperands& operands, const Grouping& grouping,
           const ChannelJob<T>& job) const;

 private:
  TileEngine<T> tiles_;
  size_t workspace_bytes_ = 0;
};

// Without data, for planning.
inline Tensor usual_tensor(const Dims& dims, Layout layout, DataType dtype) {
  return {nullptr, dtype, dims, dense_strides(dims, layout)};
}

}  // namespace anydnn::cpu
