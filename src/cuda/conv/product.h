// Every pass of convolution is a matrix product whose matrices exist only as ways to index the tensors:
//
//                     rows             columns           depth
//   forward           pixels of y      filters           taps by channels
//   backward data     pixels of dx     channels          taps by filters, one product for each phase
//   backward filter   taps by channels filters           pixels of dy
//
// A row and a step of the depth each stand for an offset and for coordinates in the image. Their element lies
// at the sum of the offsets, and is padding if the sum of the coordinates is outside the image. So one kernel
// serves every pass, rank, layout and stride, and the plain matrix product too.
#pragma once

#include <functional>

#include "anydnn/problem.h"
#include "cuda/runtime/blend.h"
#include "cuda/runtime/indexer.h"
#include "ops/algorithm.h"
#include "ops/conv_geometry.h"

namespace anydnn::cuda {

struct Extents {
  int64_t groups = 1, rows = 0, columns = 0, depth = 0;

  constexpr int64_t outputs() const { return groups * rows * columns; }
  double flops() const { return 2 * static_cast<double>(outputs()) * static_cast<double>(depth); }
};

// What a line or a step adds to the place of an element. Coordinates wrap around, so that one comparison
// finds the padding on both sides.
struct Place {
  int64_t offset;
  std::array<uint32_t, 3> at;
  bool exists;
};

// One of the two inputs. Its lines are the product's rows, or its columns.
struct Factor {
  using Map = Indexer<4, 4>;  // an offset and three coordinates, over three spatial axes and one more

  const float* data = nullptr;
  Map lines{}, steps{};
  Map::Offsets origin{};
  int64_t group_stride = 0;
  std::array<uint32_t, 3> bounds{1, 1, 1};
  Index line_count = 0;
  bool steps_are_neighbours = false;  // in memory; otherwise lines are
  bool in_quads = false;              // in that direction, aligned, and each quad all padding or none

  constexpr Place line(Index group, Index index) const {
    Map::Offsets start = origin;
    start[0] += group * group_stride;
    return place(lines(index, start), index < line_count);
  }
  constexpr Place step(Index index, Index end) const { return place(steps(index), index < end); }

  constexpr bool holds(const Place& line, const Place& step) const {
    bool inside = line.exists && step.exists;
    for (size_t axis = 0; axis < 3; ++axis) inside &= line.at[axis] + step.at[axis] < bounds[axis];
    return inside;
  }
  constexpr const float* address(const Place& line, const Place& step) const {
    return data + (line.offset + step.offset);
  }
  constexpr float value(const Place& line, const Place& step) const {
    return holds(line, step) ? *address(line, step) : 0;
  }

 private:
  static constexpr Place place(const Map::Offsets& offsets, bool exists) {
    return {offsets[0],
            {static_cast<uint32_t>(offsets[1]), static_cast<uint32_t>(offsets[2]),
             static_cast<uint32_t>(offsets[3])},
            exists};
  }
};

struct Destination {
  float* data = nullptr;
  Indexer<1, 4> rows{}, columns{};
  int64_t group_stride = 0;
  bool columns_are_neighbours = false;  // in memory; otherwise rows are
};

// output = alpha * left right^T + bias + beta * output, for each group
struct Product {
  Extents extents{};
  Factor left{}, right{};
  Destination output{};
  PerChannel bias{};  // of each column
  Blend blend{};
  // Backward data has no terms beyond the edge of dy, so there even an infinite weight must not meet a zero.
  bool padding_is_absent = false;
};

// A problem of convolution or of the matrix product, as products to be run in order.
class Products {
 public:
  explicit Products(const Problem& problem);

  // Of those with any depth: none is larger in any direction, and this is their number.
  const Extents& largest() const { return largest_; }
  int64_t count() const { return count_; }

  // Each has outputs. Pass::inference takes its filter from `call.prepared`, dense in the problem's layout.
  void for_each(const Call& call, const std::function<void(const Product&)>& run) const;

 private:
  Problem problem_;
  Geometry geometry_{};
  std::array<bool, 3> turned_{};  // axes of backward data along which dy slides over the filter
  Extents largest_{};
  int64_t count_ = 1;
};

}  // namespace anydnn::cuda
