// How a local normalization cuts x into blocks, each of which lies in scratch with its margins.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "anydnn/local_norm.h"
#include "core/nest.h"
#include "cpu/conv/view.h"

namespace anydnn::cpu {

class LocalBlocks {
 public:
  LocalBlocks(const LocalNorm& norm, bool is_forward);

  int64_t count() const;
  Box operator[](int64_t index) const;

  // With all that its results depend on, which may lie outside of x.
  Box padded(const Box& box) const { return widened(box, before_, after_); }
  // The elements of x whose windows hold any of the box.
  Box centres_over(const Box& box) const { return within_x(widened(box, window_ / 2, (window_ - 1) / 2)); }
  Box within_x(Box box) const;

  // Its first operand is scratch.
  Nest nest_over(Box box) const;

  Steps steps;                      // in scratch
  int64_t volume = 1;               // of a padded block
  std::vector<int64_t> neighbours;  // from a window's centre to each of its elements

 private:
  // Samples, channels, depth, height and width.
  template <class Value>
  using PerAxis = std::array<Value, 5>;

  Box widened(Box box, int64_t before, int64_t after) const;
  int64_t margins(size_t axis) const { return spanned_[axis] ? before_ + after_ : 0; }

  int64_t window_, before_, after_;
  PerAxis<size_t> order_;  // from the innermost on
  PerAxis<bool> spanned_{};
  PerAxis<int64_t> totals_{1, 1, 1, 1, 1}, sizes_{}, strides_{};
};

}  // namespace anydnn::cpu
