// The reduction engine: sum each channel over its positions, make coefficients of the totals, and apply them.
//
// In batch normalization a channel is an index on axis 1, and a position is one on all the others. In softmax
// they trade places. The engine lays tiles over the data in one of two ways, whichever reads it in order:
//
//   across   each column is a channel and each row a position, as in NHWC. If channels are few, several
//            positions share a row, so that 3 channels fill vectors as well as 64 do.
//   along    the whole tile is one channel, as in NCHW.
//
// A task takes a group of channels from start to end, and finds them in its cache the second time. If that
// gives too few tasks, the positions are cut into chunks too, whose totals are merged in order. Chunks follow
// from the problem alone, so the bits do not depend on the threads. Their totals lie on the caller's stack,
// or in the workspace if they are many.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/layers/tiles.h"
#include "cpu/runtime/machine.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

enum class Orientation { across, along };

inline constexpr int64_t max_columns = 512;
// With room for a vector past the end.
inline constexpr int64_t column_capacity = max_columns + max_lanes;

// What these two hold is up to the job.
template <class T>
using Coefficients = std::array<T, 5>;
struct Total {
  double count, first, second;
};

// Coefficients and a Total for each column of the tiles, field by field. Along a channel there is one column.
template <class T>
struct Columns {
  alignas(cache_line_bytes) T coefficients[Coefficients<T>().size()][column_capacity];
  double counts[column_capacity], firsts[column_capacity], seconds[column_capacity];
  Orientation orientation;

  Total total(int64_t column) const { return {counts[column], firsts[column], seconds[column]}; }
  void set_total(int64_t column, const Total& total) {
    counts[column] = total.count;
    firsts[column] = total.first;
    seconds[column] = total.second;
  }

  // The columns that a tile uses, and the elements that it has in each.
  int64_t used_by(const Tile<T>& tile) const { return orientation == Orientation::along ? 1 : tile.columns; }
  double depth_of(const Tile<T>& tile) const {
    return static_cast<double>(orientation == Orientation::along ? tile.rows * tile.columns : tile.rows);
  }
};

// An operation's steps, in the order in which they happen to a channel. All run inside tasks.
template <class T>
class ChannelJob {
 public:
  // May be called more than once.
  virtual Coefficients<T> start(int64_t /*channel*/) const { return {}; }
  // Adds the tile to the columns' totals, which start as zeros.
  virtual void reduce(const Tile<T>& /*tile*/, Columns<T>& /*columns*/) const {}
  // Neither count is zero.
  virtual Total merge(const Total& a, const Total& b) const {
    return {a.count + b.count, a.first + b.first, a.second + b.second};
  }
  // Called once, even if the channel has no positions. The coefficients are those from start().
  virtual void finish(int64_t /*channel*/, const Total& /*total*/, Coefficients<T>& /*coefficients*/) const {}
  virtual void apply(const Tile<T>& /*tile*/, const Columns<T>& /*columns*/) const {}

 protected:
  ~ChannelJob() = default;
};

enum class ReduceOver { all_but_axis_1, axis_1 };

// The tensors of a job. If a step uses none, it is left out; finish() goes with reduce().
struct ChannelOperands {
  NestOperands tensors{};
  PerOperand<Use> in_reduce{}, in_apply{};
};

// What a plan keeps of the engine.
class ChannelEngine {
 public:
  // For tensors like the first operand of the request.
  ChannelEngine(const Request& request, ReduceOver over);

  // Within the request's limit.
  size_t workspace_bytes() const { return workspace_bytes_; }

  template <class T>
  void run(const Call& call, const ChannelOperands& operands, const ChannelJob<T>& job) const;

 private:
  ReduceOver over_;
  size_t workspace_bytes_ = 0;
};

// The element of a tensor that has one per channel.
template <class T>
T& element(const Tensor& tensor, int64_t channel) {
  return tensor.data<T>()[channel * tensor.strides()[0]];
}

}  // namespace anydnn::cpu
