// Either kind of pooling gives each output an equal share of some elements of x: one winner, or them all.

#include <algorithm>
#include <cmath>

#include "reference/reference.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

// The indices of the elements of x in an output's window, in row-major order.
std::vector<int64_t> window_of(const Pool& pool, const Dims& y, int64_t output) {
  Dims place = y;
  for (int axis = y.rank() - 1; axis >= 0; --axis) {
    place[axis] = output % y[axis];
    output /= y[axis];
  }
  std::vector<int64_t> indices{place[0] * y[1] + place[1]};
  for (int axis = 0; axis < pool.window.rank(); ++axis) {
    const int64_t size = pool.x[axis + 2], start = place[axis + 2] * pool.stride[axis] - pool.padding[axis];
    std::vector<int64_t> longer;
    for (const int64_t index : indices) {
      for (int64_t i = std::max<int64_t>(start, 0); i < std::min(start + pool.window[axis], size); ++i) {
        longer.push_back(index * size + i);
      }
    }
    indices = std::move(longer);
  }
  return indices;
}

struct Sources {
  std::vector<int64_t> indices;
  double divisor = 1;
};

Sources sources_of(const Pool& pool, const Values& x, const Dims& y, int64_t output) {
  const std::vector<int64_t> window = window_of(pool, y, output);
  if (pool.kind == PoolKind::average) return {window, static_cast<double>(pool.window.elements())};
  if (pool.kind == PoolKind::average_exclude_padding) return {window, static_cast<double>(window.size())};
  int64_t winner = window.front();
  for (const int64_t i : window) {
    if (!std::isnan(x[winner]) && (std::isnan(x[i]) || x[i] > x[winner])) winner = i;
  }
  return {{winner}};
}

void forward(const Pool& pool, Evaluation& evaluation) {
  auto [x, y] = evaluation.first<2>();
  for (int64_t output = 0; output < std::ssize(y.data); ++output) {
    const Sources sources = sources_of(pool, x, y.dims, output);
    Sum sum;
    for (const int64_t i : sources.indices) sum += x[i];
    evaluation.blend(sum.value() / sources.divisor, y[output]);
  }
}

void backward(const Pool& pool, Evaluation& evaluation) {
  auto [x, dy, dx] = evaluation.first<3>();
  std::vector<Sum> sums(dx.data.size());
  for (int64_t output = 0; output < std::ssize(dy.data); ++output) {
    const Sources sources = sources_of(pool, x, dy.dims, output);
    for (const int64_t i : sources.indices) sums[static_cast<size_t>(i)] += dy[output] / sources.divisor;
  }
  for (size_t i = 0; i < sums.size(); ++i) evaluation.blend(sums[i].value(), dx.data[i]);
}

}  // namespace

void evaluate(const Pool& pool, Pass pass, Evaluation& evaluation) {
  pass == Pass::forward ? forward(pool, evaluation) : backward(pool, evaluation);
}

}  // namespace anydnn::reference
