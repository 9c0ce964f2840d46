#include "ops/pool.h"

#include "core/errors.h"
#include "core/footprint.h"
#include "ops/operand.h"
#include "ops/problem.h"

namespace anydnn {

void Rules<Pool>::normalize(Pool& pool) {
  check_shape("x", pool.x, 3, 5);
  const int axes = pool.x.rank() - 2;
  normalize_per_axis("window", pool.window, axes, 1);
  check_dims("window", pool.window);
  if (pool.stride.empty()) pool.stride = pool.window;
  normalize_per_axis("stride", pool.stride, axes, 1);
  normalize_per_axis("padding", pool.padding, axes, 0);

  // Together these put an element of x in every window.
  for (int axis = 0; axis < axes; ++axis) {
    if (pool.x[axis + 2] == 0) reject("x {} has an empty spatial axis; each must be at least 1.", pool.x);
    if (pool.padding[axis] >= pool.window[axis]) {
      reject("padding {} must be less than the window {} on every axis.", pool.padding, pool.window);
    }
  }
  check_dims("y", y_dims(pool));
}

Dims Rules<Pool>::y_dims(const Pool& pool) {
  Dims y{pool.x[0], pool.x[1]};
  for (int axis = 0; axis < pool.window.rank(); ++axis) {
    y.push_back(window_positions(pool.x, axis + 2, pool.window[axis], pool.stride[axis], pool.padding[axis],
                                 pool.padding[axis]));
  }
  return y;
}

std::vector<Operand> Rules<Pool>::operands(const Pool& pool, Pass pass) {
  const Operands tensor{pool.dtype, pool.layout};
  Operand x = tensor("x", pool.x);
  if (pass == Pass::forward) return {x, tensor("y", y_dims(pool), Access::blend)};
  x.optional = pool.kind != PoolKind::max;
  return {x, tensor("dy", y_dims(pool)), tensor("dx", pool.x, Access::blend)};
}

double Rules<Pool>::flops(const Pool& pool, Pass /*pass*/) {
  return static_cast<double>(y_dims(pool).elements()) * static_cast<double>(pool.window.elements());
}

Dims output_dims(const Pool& pool) {
  return Rules<Pool>::y_dims(std::get<Pool>(normalized({pool}).operation));
}

}  // namespace anydnn
