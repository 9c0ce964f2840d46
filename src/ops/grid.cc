#include "ops/grid.h"

#include "core/footprint.h"
#include "ops/operand.h"

namespace anydnn {
namespace {

Dims grid_dims(const AffineGrid& grid) { return {grid.size[0], grid.size[1], grid.size[2], 2}; }
Dims grid_dims(const GridSample& sample) { return {sample.x[0], sample.size[0], sample.size[1], 2}; }
Dims y_dims(const GridSample& sample) { return {sample.x[0], sample.x[1], sample.size[0], sample.size[1]}; }

}  // namespace

void Rules<AffineGrid>::normalize(AffineGrid& grid) {
  check_shape("size", grid.size, 3, 3);
  check_dims("grid", grid_dims(grid));
}

std::vector<Operand> Rules<AffineGrid>::operands(const AffineGrid& grid, Pass pass) {
  const Operands tensor{grid.dtype};
  const Dims theta{grid.size[0], 2, 3};
  if (pass == Pass::forward) return {tensor("theta", theta), tensor("grid", grid_dims(grid), Access::blend)};
  return {tensor("dgrid", grid_dims(grid)), tensor("dtheta", theta, Access::blend)};
}

double Rules<AffineGrid>::flops(const AffineGrid& grid, Pass /*pass*/) {
  return 8 * static_cast<double>(grid.size.elements());
}

void Rules<GridSample>::normalize(GridSample& sample) {
  check_shape("x", sample.x, 4, 4);
  normalize_per_axis("size", sample.size, 2, 0);
  check_dims("grid", grid_dims(sample));
  check_dims("y", y_dims(sample));
}

std::vector<Operand> Rules<GridSample>::operands(const GridSample& sample, Pass pass) {
  const Operands image{sample.dtype, sample.layout}, points{sample.dtype};
  const Operand x = image("x", sample.x), grid = points("grid", grid_dims(sample));
  if (pass == Pass::forward) return {x, grid, image("y", y_dims(sample), Access::blend)};
  return {x, grid, image("dy", y_dims(sample)), optional(points("dgrid", grid.dims, Access::blend)),
          image("dx", sample.x, Access::blend)};
}

double Rules<GridSample>::flops(const GridSample& sample, Pass pass) {
  return (pass == Pass::forward ? 8 : 20) * static_cast<double>(y_dims(sample).elements());
}

}  // namespace anydnn
