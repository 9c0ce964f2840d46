#include "cpu/norm/local_blocks.h"

#include <algorithm>

namespace anydnn::cpu {
namespace {

Range& range_of(Box& box, size_t axis) {
  return axis == 0 ? box.outer : axis == 1 ? box.channels : box.ranges[axis - 2];
}

}  // namespace

LocalBlocks::LocalBlocks(const LocalNorm& norm, bool is_forward)
    : window_(norm.window),
      before_(is_forward ? (window_ - 1) / 2 : window_ - 1),
      after_(is_forward ? window_ / 2 : window_ - 1),
      order_(norm.layout == Layout::nhwc ? PerAxis<size_t>{1, 4, 3, 2, 0} : PerAxis<size_t>{4, 3, 2, 1, 0}) {
  // Six arrays of the largest block fit in scratch.
  constexpr double usual_volume = 8192, most_volume = 36'000;
  double wanted = 1;
  for (int a = 0; a < norm.x.rank(); ++a) {
    const auto axis = static_cast<size_t>(a < 2 ? a : a + 5 - norm.x.rank());
    totals_[axis] = std::max<int64_t>(1, norm.x[a]);
    spanned_[axis] = norm.kind == LocalNormKind::spatial ? a >= 2 : a == 1;
    wanted *= static_cast<double>(1 + 3 * margins(axis));
  }
  wanted = std::clamp(wanted, usual_volume, most_volume);

  const size_t innermost =
      *std::find_if(order_.begin(), order_.end() - 1, [&](size_t axis) { return totals_[axis] > 1; });
  const auto padded_volume = [&] {
    double product = 1;
    for (const size_t axis : order_) product *= static_cast<double>(sizes_[axis] + margins(axis));
    return product;
  };
  // A block should be long beside its margins, and its rows should fill a few vectors.
  const auto spare = [&](size_t axis) {
    return static_cast<double>(sizes_[axis] - 1) /
           static_cast<double>(1 + 4 * margins(axis) + (axis == innermost ? 64 : 0));
  };
  for (sizes_ = totals_; padded_volume() > wanted;) {
    int64_t& size = sizes_[std::ranges::max(order_, {}, spare)];
    size = ceil_div(size, 2);
  }

  neighbours = {0};
  for (const size_t axis : order_) {
    strides_[axis] = volume;
    volume *= sizes_[axis] + margins(axis);
    std::vector<int64_t> spread;
    for (int64_t i = 0; i < window_ && spanned_[axis]; ++i) {
      for (const int64_t distance : neighbours)
        spread.push_back(distance + (i - (window_ - 1) / 2) * strides_[axis]);
    }
    if (spanned_[axis]) neighbours = spread;
  }
  steps = {strides_[0], 0, strides_[1], {strides_[2], strides_[3], strides_[4]}};
}

int64_t LocalBlocks::count() const {
  int64_t count = 1;
  for (const size_t axis : order_) count *= ceil_div(totals_[axis], sizes_[axis]);
  return count;
}

Box LocalBlocks::operator[](int64_t index) const {
  Box box;
  for (const size_t axis : order_) {
    const int64_t count = ceil_div(totals_[axis], sizes_[axis]);
    range_of(box, axis) = Range{0, totals_[axis]}.piece(index % count * sizes_[axis], sizes_[axis]);
    index /= count;
  }
  return box;
}

Box LocalBlocks::widened(Box box, int64_t before, int64_t after) const {
  for (const size_t axis : order_) {
    Range& range = range_of(box, axis);
    if (spanned_[axis]) range = {range.begin - before, range.end + after};
  }
  return box;
}

Box LocalBlocks::within_x(Box box) const {
  for (const size_t axis : order_) {
    Range& range = range_of(box, axis);
    range = {std::max<int64_t>(0, range.begin), std::min(totals_[axis], range.end)};
  }
  return box;
}

Nest LocalBlocks::nest_over(Box box) const {
  Nest nest;
  for (const size_t axis : order_) nest.enclose({range_of(box, axis).size(), {strides_[axis]}});
  return nest;
}

}  // namespace anydnn::cpu
