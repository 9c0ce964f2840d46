#include "cpu/layers/tiles.h"

#include <algorithm>

#include "cpu/layers/strided_block.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

// Where the choice is free, a tile fits in L1. One that is transposed is at least a cache line high.
constexpr int64_t tile_elements = 4096;
constexpr int64_t long_row = 1024;
constexpr int64_t transposed_row = 256;

template <class T>
class Cutter {
 public:
  Cutter(const Walk<T>& walk, Arena scratch, const TileVisitor<T>& visit)
      : walk_(walk), steps_(walk.nest[0].strides), scratch_(scratch), visit_(visit) {
    for (size_t i = 0; i < steps_.size(); ++i) contiguous_ &= !is_used(i) || steps_[i] == 1;
    row_length_ = walk.row_length != 0 ? walk.row_length : contiguous_ ? long_row : transposed_row;
  }

  // A slab has the form of a tile, but any size, and its columns are the innermost loop.
  void cut(const Tile<T>& slab) const {
    const bool transposes = !contiguous_ && slab.rows > 1;
    if (slab.columns <= row_length_ || transposes) return cut_into_grid(slab);
    for (int64_t row = 0; row < slab.rows; ++row) wrap(part(slab, {row, row + 1}, {0, slab.columns}));
  }

 private:
  bool is_used(size_t operand) const { return walk_.uses[operand] != Use::none; }

  Tile<T> part(const Tile<T>& slab, Range rows, Range columns) const {
    Tile<T> result{rows.size(), columns.size(), {}, slab.row_strides};
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (is_used(i)) result.data[i] = slab.row(i, rows.begin) + columns.begin * steps_[i];
    }
    return result;
  }

  // Lays out one long row as many, like a paragraph.
  void wrap(const Tile<T>& line) const {
    Tile<T> full{line.columns / row_length_, row_length_, line.data};
    for (size_t i = 0; i < steps_.size(); ++i) full.row_strides[i] = row_length_ * steps_[i];
    cut_into_grid(full);
    const Range rest{full.rows * row_length_, line.columns};
    if (!rest.empty()) present(part(line, {0, 1}, rest));
  }

  void cut_into_grid(const Tile<T>& slab) const {
    const int64_t fitting = tile_elements / std::min(slab.columns, row_length_);
    const int64_t height = walk_.row_length != 0 ? max_tile_rows : std::min(max_tile_rows, fitting);
    const Range rows{0, slab.rows}, columns{0, slab.columns};
    for (int64_t column = 0; column < slab.columns; column += row_length_) {
      for (int64_t row = 0; row < slab.rows; row += height) {
        present(part(slab, rows.piece(row, height), columns.piece(column, row_length_)));
      }
    }
  }

  void present(const Tile<T>& slab) const {
    if (contiguous_ && slab.columns >= max_lanes) return visit_(slab);

    // An odd number of vectors, so that a column does not fall into a few cache sets.
    const int64_t pitch = round_up(slab.columns, max_lanes) | max_lanes;
    Tile<T> tile = slab;
    const auto original = [&](size_t i) {
      return StridedBlock<T>{slab.data[i], slab.row_strides[i], steps_[i]};
    };
    const auto copy = [&](size_t i) { return StridedBlock<T>{tile.data[i], pitch, 1}; };
    Arena scratch = scratch_;
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (!is_used(i) || (steps_[i] == 1 && slab.columns >= max_lanes)) continue;
      tile.data[i] = scratch.take<T>(slab.rows * pitch);
      tile.row_strides[i] = pitch;
      if (walk_.uses[i] != Use::write) copy_block(original(i), copy(i), slab.rows, slab.columns);
    }
    visit_(tile);
    for (size_t i = 0; i < steps_.size(); ++i) {
      if (tile.data[i] == slab.data[i] || walk_.uses[i] == Use::read) continue;
      copy_block(copy(i), original(i), slab.rows, slab.columns);
    }
  }

  const Walk<T>& walk_;
  const PerOperand<int64_t>& steps_;  // from one column to the next
  Arena scratch_;
  const TileVisitor<T>& visit_;
  bool contiguous_ = true;
  int64_t row_length_;
};

}  // namespace

template <class T>
void for_each_tile(const Walk<T>& walk, Range steps, Arena scratch, const TileVisitor<T>& visit) {
  const Cutter<T> cutter(walk, scratch, visit);
  const Loop &inner = walk.nest[0], &outer = walk.nest[1];
  for (int64_t step = steps.begin; step < steps.end;) {
    // The rest of a row, or else as many whole rows as the second loop has left.
    const int64_t left = steps.end - step;
    Tile<T> slab{1, std::min(left, inner.size - step % inner.size), {}, outer.strides};
    if (slab.columns == inner.size) {
      slab.rows = std::min(left / inner.size, outer.size - step / inner.size % outer.size);
    }
    const PerOperand<int64_t> offsets = walk.nest.offsets(step);
    for (size_t i = 0; i < offsets.size(); ++i) {
      if (walk.uses[i] != Use::none) slab.data[i] = walk.origins[i] + offsets[i];
    }
    cutter.cut(slab);
    step += slab.rows * slab.columns;
  }
}

template <class T>
void map_elements(Executor& executor, const NestOperands& operands, const PerOperand<Use>& uses,
                  const TileVisitor<T>& visit) {
  const Nest nest = Nest::in_memory_order(operands);
  const Walk<T> walk{nest, origins_of<T>(operands), uses};
  const int64_t tasks = task_count(executor, static_cast<double>(nest.elements()) * sizeof(T) / 8);
  parallel_for(executor, tasks, [&](int64_t task, Arena scratch) {
    for_each_tile(walk, Range{0, nest.elements()}.part(task, tasks, long_row), scratch, visit);
  });
}

template void for_each_tile(const Walk<float>&, Range, Arena, const TileVisitor<float>&);
template void for_each_tile(const Walk<double>&, Range, Arena, const TileVisitor<double>&);
template void map_elements(Executor&, const NestOperands&, const PerOperand<Use>&, const TileVisitor<float>&);
template void map_elements(Executor&, const NestOperands&, const PerOperand<Use>&,
                           const TileVisitor<double>&);

}  // namespace anydnn::cpu
