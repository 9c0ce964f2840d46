#include "ops/im2col.h"

#include "core/errors.h"
#include "core/footprint.h"
#include "core/integers.h"
#include "ops/operand.h"
#include "ops/problem.h"

namespace anydnn {
namespace {

Dims y_dims(const Im2col& im2col) {
  return {im2col.x[0], im2col.x[1] * im2col.window.elements(), Rules<Im2col>::positions(im2col).elements()};
}

}  // namespace

void Rules<Im2col>::normalize(Im2col& im2col) {
  check_shape("x", im2col.x, 3, 5);
  const int axes = im2col.x.rank() - 2;
  normalize_per_axis("window", im2col.window, axes, 1);
  normalize_per_axis("stride", im2col.stride, axes, 1);
  normalize_per_axis("padding", im2col.padding, axes, 0);
  normalize_per_axis("dilation", im2col.dilation, axes, 1);
  Dims y{im2col.x[0], im2col.x[1]};
  for (const int64_t size : im2col.window) y.push_back(size);
  for (const int64_t size : positions(im2col)) y.push_back(size);
  check_dims("y", y);
}

Dims Rules<Im2col>::positions(const Im2col& im2col) {
  Dims counts;
  for (int a = 0; a < im2col.window.rank(); ++a) {
    counts.push_back(window_positions(im2col.x, a + 2, (im2col.window[a] - 1) * im2col.dilation[a] + 1,
                                      im2col.stride[a], im2col.padding[a], im2col.padding[a]));
  }
  return counts;
}

std::vector<Operand> Rules<Im2col>::operands(const Im2col& im2col, Pass pass) {
  const Operands image{im2col.dtype, im2col.layout}, columns{im2col.dtype};
  if (pass == Pass::forward) return {image("x", im2col.x), columns("y", y_dims(im2col), Access::blend)};
  return {columns("dy", y_dims(im2col)), image("dx", im2col.x, Access::blend)};
}

double Rules<Im2col>::flops(const Im2col& im2col, Pass /*pass*/) {
  return static_cast<double>(y_dims(im2col).elements());
}

Dims output_dims(const Im2col& im2col) { return y_dims(std::get<Im2col>(normalized({im2col}).operation)); }

}  // namespace anydnn
