#include "core/nest.h"

#include <algorithm>
#include <cstdlib>

namespace anydnn {

Loop loop_over(const NestOperands& operands, int axis) {
  Loop loop{operands[0]->dims()[axis]};
  // Nobody has checked the strides of an empty tensor, or of an axis of size 1.
  if (loop.size == 1 || std::ranges::count(operands[0]->dims(), 0) > 0) return loop;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != nullptr && operands[i]->present()) loop.strides[i] = operands[i]->strides()[axis];
  }
  return loop;
}

Nest Nest::in_memory_order(const NestOperands& operands, int left_out) {
  std::array<Loop, Dims::max_rank> loops;
  size_t count = 0;
  for (int axis = operands[0]->dims().rank() - 1; axis >= 0; --axis) {
    if (axis != left_out) loops[count++] = loop_over(operands, axis);
  }
  return sorted({loops.data(), count});
}

Nest Nest::sorted(std::span<const Loop> loops) {
  std::array<Loop, Dims::max_rank> sorted;
  size_t count = 0;
  for (const Loop& loop : loops) {
    size_t place = count++;
    for (; place > 0 && std::abs(sorted[place - 1].strides[0]) > std::abs(loop.strides[0]); --place) {
      sorted[place] = sorted[place - 1];
    }
    sorted[place] = loop;
  }
  Nest nest;
  for (size_t i = 0; i < count; ++i) nest.enclose(sorted[i]);
  return nest;
}

void Nest::enclose(const Loop& loop) {
  if (loop.size == 1) return;
  elements_ *= loop.size;
  if (depth_ > 0) {
    Loop& last = loops_[static_cast<size_t>(depth_ - 1)];
    const auto follows = [&](int64_t outer, int64_t inner) { return outer == inner * last.size; };
    if (std::ranges::equal(loop.strides, last.strides, follows)) {
      last.size *= loop.size;
      return;
    }
  }
  loops_[static_cast<size_t>(depth_++)] = loop;
}

PerOperand<int64_t> Nest::offsets(int64_t index) const {
  PerOperand<int64_t> offsets{};
  for (size_t level = 0; index > 0; ++level) {
    const Loop& loop = loops_[level];
    for (size_t i = 0; i < offsets.size(); ++i) offsets[i] += index % loop.size * loop.strides[i];
    index /= loop.size;
  }
  return offsets;
}

}  // namespace anydnn
