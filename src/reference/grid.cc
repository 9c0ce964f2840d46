#include <array>
#include <cmath>

#include "reference/places.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

// Where a pixel's centre is, from -1 to 1.
double position_of(int64_t pixel, int64_t size, bool align_corners) {
  if (size == 1) return 0;
  return static_cast<double>(2 * pixel + 1 - size) / static_cast<double>(align_corners ? size - 1 : size);
}

// A point along one axis of x.
struct Coordinate {
  Coordinate(double position, int64_t size, bool align_corners)
      : slope(static_cast<double>(align_corners ? size - 1 : size) / 2),
        pixels((position + 1) * slope - (align_corners ? 0 : 0.5)),
        before(std::floor(pixels)) {}

  // Of the pixel before the point, 0, or after it, 1.
  double weight(int side) const { return side == 0 ? before + 1 - pixels : pixels - before; }
  double weight_slope(int side) const { return side == 0 ? -slope : slope; }
  int64_t pixel(int side) const { return std::abs(before) < 1e15 ? static_cast<int64_t>(before) + side : -1; }

  double slope, pixels, before;
};

void blend_all(const Evaluation& evaluation, const std::vector<Sum>& sums, Values& output) {
  for (size_t i = 0; i < output.data.size(); ++i) evaluation.blend(sums[i].value(), output.data[i]);
}

}  // namespace

void evaluate(const AffineGrid& grid, Pass pass, Evaluation& evaluation) {
  auto [input, output] = evaluation.first<2>();
  const Dims points{grid.size[0], grid.size[1], grid.size[2], 2};
  std::vector<Sum> sums(output.data.size());
  for (int64_t i = 0; i < points.elements(); ++i) {
    const Dims place = place_of(i, points);
    int64_t entry = place[0] * 6 + place[3] * 3;
    for (const double factor : {position_of(place[2], points[2], grid.align_corners),
                                position_of(place[1], points[1], grid.align_corners), 1.0}) {
      sums[static_cast<size_t>(pass == Pass::forward ? i : entry)] +=
          factor * input[pass == Pass::forward ? entry : i];
      ++entry;
    }
  }
  blend_all(evaluation, sums, output);
}

void evaluate(const GridSample& sample, Pass pass, Evaluation& evaluation) {
  auto [x, grid, y] = evaluation.first<3>();  // backward, y is dy
  std::vector<Sum> results(evaluation.operands.back().data.size()), dgrid(grid.data.size());
  for (int64_t i = 0; i < std::ssize(y.data); ++i) {
    const Dims place = place_of(i, y.dims);
    const auto point = static_cast<size_t>(index_of({place[0], place[2], place[3], 0}, grid.dims));
    const Coordinate across(grid.data[point], sample.x[3], sample.align_corners),
        down(grid.data[point + 1], sample.x[2], sample.align_corners);
    if (std::isnan(grid.data[point]) || std::isnan(grid.data[point + 1])) {
      for (Sum* sum :
           {pass == Pass::forward ? &results[static_cast<size_t>(i)] : &dgrid[point], &dgrid[point + 1]})
        *sum += NAN;
    }
    for (const auto& [row, column] : {std::array{0, 0}, {0, 1}, {1, 0}, {1, 1}}) {
      const Dims corner{place[0], place[1], down.pixel(row), across.pixel(column)};
      if (!lies_within(corner, x.dims)) continue;
      const int64_t j = index_of(corner, x.dims);
      const double weight = down.weight(row) * across.weight(column);
      if (pass == Pass::forward) {
        results[static_cast<size_t>(i)] += weight * x[j];
        continue;
      }
      results[static_cast<size_t>(j)] += weight * y[i];
      dgrid[point] += down.weight(row) * across.weight_slope(column) * x[j] * y[i];
      dgrid[point + 1] += down.weight_slope(row) * across.weight(column) * x[j] * y[i];
    }
  }
  blend_all(evaluation, results, evaluation.operands.back());
  if (pass == Pass::backward) blend_all(evaluation, dgrid, evaluation.operands[3]);
}

}  // namespace anydnn::reference
