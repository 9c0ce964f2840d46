// One loop nest over several tensors at once, with as few loops as their strides allow.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "anydnn/tensor.h"

namespace anydnn {

inline constexpr size_t max_nest_operands = 8;

template <class Value>
using PerOperand = std::array<Value, max_nest_operands>;

// The first is present, and gives the sizes and the order of the loops. Others may be null or absent.
using NestOperands = PerOperand<const Tensor*>;

struct Loop {
  int64_t size = 1;
  PerOperand<int64_t> strides{};
};

Loop loop_over(const NestOperands& operands, int axis);

class Nest {
 public:
  // Over every axis but `left_out`, in the first operand's order in memory.
  static Nest in_memory_order(const NestOperands& operands, int left_out = -1);

  // Likewise over the given loops, of which there are at most Dims::max_rank.
  static Nest sorted(std::span<const Loop> loops);

  // Adds an outermost loop. One that continues the last in every operand merges with it.
  void enclose(const Loop& loop);

  // The innermost is 0. Those from depth() on have size 1.
  const Loop& operator[](int level) const { return loops_[static_cast<size_t>(level)]; }
  int depth() const { return depth_; }
  int64_t elements() const { return elements_; }

  // Of the element that the loops reach in step `index`.
  PerOperand<int64_t> offsets(int64_t index) const;

 private:
  std::array<Loop, Dims::max_rank> loops_{};
  int depth_ = 0;
  int64_t elements_ = 1;
};

}  // namespace anydnn
