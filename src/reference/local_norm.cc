#include <cmath>

#include "reference/places.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

Dims window_of(const LocalNorm& norm) {
  Dims window = Dims::filled(norm.x.rank(), 1);
  for (int axis = 1; axis < window.rank(); ++axis) {
    if ((axis == 1) == (norm.kind == LocalNormKind::channels)) window[axis] = norm.window;
  }
  return window;
}

// The elements of x in the window round one of them.
std::vector<int64_t> neighbours_of(int64_t centre, const Dims& x, const Dims& window) {
  std::vector<int64_t> neighbours;
  const Dims middle = place_of(centre, x);
  for (int64_t k = 0, volume = window.elements(); k < volume; ++k) {
    Dims place = place_of(k, window);
    for (int axis = 0; axis < x.rank(); ++axis) place[axis] += middle[axis] - (window[axis] - 1) / 2;
    if (lies_within(place, x)) neighbours.push_back(index_of(place, x));
  }
  return neighbours;
}

}  // namespace

void evaluate(const LocalNorm& norm, Pass pass, Evaluation& evaluation) {
  const Values &x = evaluation.operands[0], &means = evaluation.operands[1];
  const Dims window = window_of(norm);
  const double weight = norm.strength / static_cast<double>(window.elements());
  std::vector<Sum> results(x.data.size());
  for (int64_t c = 0; c < std::ssize(x.data); ++c) {
    const std::vector<int64_t> neighbours = neighbours_of(c, norm.x, window);
    const double mean = means.value_or(c, 0);
    Sum squares, dmean;
    for (const int64_t j : neighbours) squares += (x[j] - mean) * (x[j] - mean);
    const double s = norm.offset + weight * squares.value();
    if (pass == Pass::forward) {
      results[static_cast<size_t>(c)] += x[c] / std::pow(s, norm.power);
      continue;
    }
    const double dy = evaluation.operands[2][c], ds = dy * x[c] * -norm.power * std::pow(s, -norm.power - 1);
    results[static_cast<size_t>(c)] += dy / std::pow(s, norm.power);
    for (const int64_t j : neighbours) {
      results[static_cast<size_t>(j)] += ds * weight * 2 * (x[j] - mean);
      dmean += ds * weight * -2 * (x[j] - mean);
    }
    if (means.present()) evaluation.blend(dmean.value(), evaluation.operands[3][c]);
  }
  for (size_t i = 0; i < results.size(); ++i)
    evaluation.blend(results[i].value(), evaluation.operands.back().data[i]);
}

}  // namespace anydnn::reference
