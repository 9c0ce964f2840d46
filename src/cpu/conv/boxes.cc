#include "cpu/conv/boxes.h"

#include <algorithm>
#include <numeric>

namespace anydnn::cpu {

std::array<Reach, 3> reaches_of(const ConvJob& job) {
  std::array<Reach, 3> reaches{};
  for (size_t a = 0; a < 3; ++a) {
    const Axis& axis = job.forward.axes[a];
    const int64_t span = (axis.taps - 1) * axis.dilation;
    reaches[a] = {axis.output, axis.stride, -axis.padding, span};
    if (!job.is_backward()) continue;
    const int64_t first = axis.padding >= span ? ceil_div(axis.padding - span, axis.stride)
                                               : -((span - axis.padding) / axis.stride);
    reaches[a] = {ceil_div(axis.input, axis.stride), 1, first, ceil_div(axis.padding, axis.stride) - first};
  }
  return reaches;
}

Boxes::Boxes(int64_t batch, const std::array<Reach, 3>& reaches, const Sizes& sizes)
    : reaches_(reaches), totals_{batch, reaches[0].positions, reaches[1].positions, reaches[2].positions} {
  for (size_t i = 0; i < 4; ++i) {
    sizes_[i] = even_block(totals_[i], sizes[i]);
    counts_[i] = ceil_div(totals_[i], sizes_[i]);
  }
}

// Outer axes are cut first, since whole rows are read fastest.
Boxes::Boxes(int64_t batch, const std::array<Reach, 3>& reaches, const Budget& budget)
    : Boxes(batch, reaches, Sizes{max_step, max_step, max_step, max_step}) {
  const auto thick = [&](size_t axis) {
    return axis == 0 ? 1 : 1 + 2 * reaches_[axis - 1].span / reaches_[axis - 1].stride;
  };
  const auto shrink_all = [&](bool keeps_thick, size_t axes, double limit) {
    for (size_t axis = 0; axis < axes; ++axis) {
      if (shrink(axis, keeps_thick ? thick(axis) : 1, budget, limit)) return true;
    }
    return false;
  };
  const bool is_one_row = totals_[1] * totals_[2] == 1;
  fit_ = shrink_all(true, is_one_row ? 4 : 3, budget.wanted) || shrink_all(true, 4, budget.most) ||
         shrink_all(false, 4, budget.most);
  for (size_t i = 0; i < 4; ++i) counts_[i] = ceil_div(totals_[i], sizes_[i]);
}

// Until the box fits, or is that thin. Returns whether it fits.
bool Boxes::shrink(size_t axis, int64_t least, const Budget& budget, double limit) {
  double positions = 1, window = 1;  // of one slice across the axis
  for (size_t i = 0; i < 4; ++i) {
    if (i == axis) continue;
    positions *= real(sizes_[i]);
    window *= real(i == 0 ? sizes_[i] : reaches_[i - 1].window_of(sizes_[i]));
  }
  const Reach reach = axis == 0 ? Reach{0, 1, 0, 0} : reaches_[axis - 1];
  const double first =
      budget.per_position * positions + budget.per_window_pixel * window * real(reach.span + 1);
  const double each_further =
      budget.per_position * positions + budget.per_window_pixel * window * real(reach.stride);
  const double most = std::min(
      {1 + (limit - first) / each_further, real(budget.most_positions) / positions, real(sizes_[axis])});
  sizes_[axis] = std::min(
      sizes_[axis], even_block(totals_[axis], std::max(least, static_cast<int64_t>(std::max(most, 0.0)))));
  return real(sizes_[axis]) <= most;
}

void Boxes::align(int64_t grain) {
  size_t axis = 3;
  int64_t inner = 1;
  for (; axis > 0 && counts_[axis] == 1; --axis) inner *= sizes_[axis];
  if (axis == 0) return;
  const int64_t step = grain / std::gcd(grain, inner);
  if (step > sizes_[axis]) return;
  sizes_[axis] = even_block(totals_[axis], sizes_[axis], step);
  counts_[axis] = ceil_div(totals_[axis], sizes_[axis]);
}

Boxes Boxes::at_least(int64_t wanted) const {
  Boxes boxes = *this;
  for (size_t axis = 0; axis < 3 && boxes.count() < wanted; ++axis) {
    const int64_t cuts = ceil_div(wanted, boxes.count() / counts_[axis]);
    boxes.sizes_[axis] = std::clamp<int64_t>(totals_[axis] / cuts, 1, sizes_[axis]);
    boxes.counts_[axis] = ceil_div(totals_[axis], boxes.sizes_[axis]);
  }
  return boxes;
}

Box Boxes::operator[](int64_t index) const {
  std::array<Range, 4> ranges;
  for (size_t i = 4; i-- > 0; index /= counts_[i])
    ranges[i] = Range{0, totals_[i]}.piece(index % counts_[i] * sizes_[i], sizes_[i]);
  return {ranges[0], {ranges[1], ranges[2], ranges[3]}};
}

Box Boxes::window_of(const Box& box) const {
  Box window = box;
  for (size_t a = 0; a < 3; ++a) {
    const int64_t first = box.ranges[a].begin * reaches_[a].stride + reaches_[a].first;
    window.ranges[a] = {first, first + reaches_[a].window_of(box.ranges[a].size())};
  }
  return window;
}

Box Boxes::fresh_window_of(int64_t index) const {
  const Box box = (*this)[index];
  Box window = window_of(box);
  if (counts_[3] == 1 && box.ranges[1].begin > 0)
    window.ranges[1].begin += std::max<int64_t>(0, reaches_[1].span + 1 - reaches_[1].stride);
  return window;
}

Box outputs_of(const ConvJob& job, Box box) {
  if (!job.is_backward()) return box;
  for (size_t a = 0; a < 3; ++a) {
    const int64_t stride = job.forward.axes[a].stride;
    box.ranges[a] = {box.ranges[a].begin * stride, box.ranges[a].end * stride};
  }
  return box.within(input_sizes(job.forward));
}

int64_t positions_per_task(const ConvJob& job, double cycles) {
  constexpr double enough_tasks = 96, shortest_task_cycles = 40'000;
  double positions = real(job.forward.batch);
  for (const Reach& reach : reaches_of(job)) positions *= real(reach.positions);
  return 1 + static_cast<int64_t>(positions / std::clamp(cycles / shortest_task_cycles, 1.0, enough_tasks));
}

}  // namespace anydnn::cpu
