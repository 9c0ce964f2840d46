#include "ops/tensor_ops.h"

#include "core/errors.h"
#include "core/footprint.h"
#include "core/integers.h"
#include "ops/operand.h"

namespace anydnn {
namespace {

void check_broadcast(std::string_view name, const Dims& dims, std::string_view whole_name,
                     const Dims& whole) {
  bool fits = dims.rank() == whole.rank();
  for (int axis = 0; axis < dims.rank() && fits; ++axis) fits = dims[axis] == whole[axis] || dims[axis] == 1;
  if (!fits)
    reject("{} {} needs the axes of {} {}, each of the same size or of 1.", name, dims, whole_name, whole);
}

bool is_unary(CombineKind kind) { return kind == CombineKind::sqrt || kind == CombineKind::complement; }

Dims c_dims(const Combine& combine) {
  Dims c = combine.a;
  for (int axis = 0; axis < std::min(c.rank(), combine.b.rank()); ++axis) {
    if (c[axis] == 1) c[axis] = combine.b[axis];
  }
  return c;
}

}  // namespace

void Rules<Fill>::normalize(Fill& fill) { check_shape("y", fill.y, 1, Dims::max_rank); }

std::vector<Operand> Rules<Fill>::operands(const Fill& fill, Pass /*pass*/) {
  return {Operands{fill.dtype, fill.layout}("y", fill.y, Access::blend)};
}

void Rules<Transform>::normalize(Transform& transform) {
  check_shape("x", transform.x, 1, Dims::max_rank);
  if (transform.y.empty()) transform.y = transform.x;
  check_dims("y", transform.y);
  check_broadcast("x", transform.x, "y", transform.y);
  if (transform.y_layout == transform.layout) transform.y_layout = {};
  if (transform.y_dtype == transform.dtype) transform.y_dtype = {};
}

std::vector<Operand> Rules<Transform>::operands(const Transform& transform, Pass /*pass*/) {
  const Operands input{transform.dtype, transform.layout},
      output{transform.y_dtype.value_or(transform.dtype), transform.y_layout.value_or(transform.layout)};
  const bool is_alike = transform.x == transform.y && input.dtype == output.dtype;
  return {input("x", transform.x), output("y", transform.y, Access::blend, is_alike ? "x" : "")};
}

void Rules<Combine>::normalize(Combine& combine) {
  check_shape("a", combine.a, 1, Dims::max_rank);
  if (is_unary(combine.kind)) {
    if (!combine.b.empty()) reject("b is {}, but {} takes only a.", combine.b, to_string(combine.kind));
    return;
  }
  if (combine.b.empty()) combine.b = combine.a;
  check_dims("b", combine.b);
  check_broadcast("b", combine.b, "c", c_dims(combine));
  check_dims("c", c_dims(combine));
}

std::vector<Operand> Rules<Combine>::operands(const Combine& combine, Pass /*pass*/) {
  const Operands tensor{combine.dtype, combine.layout};
  const Dims c = c_dims(combine);
  Operand result = tensor("c", c, Access::blend, c == combine.a ? "a" : "");
  if (c == combine.b) result.may_also_replace = "b";
  return {tensor("a", combine.a), tensor("b", combine.b), result};
}

double Rules<Combine>::flops(const Combine& combine, Pass /*pass*/) {
  return static_cast<double>(c_dims(combine).elements());
}

void Rules<Reduce>::normalize(Reduce& reduce) {
  check_shape("x", reduce.x, 1, Dims::max_rank);
  check_broadcast("y", reduce.y, "x", reduce.x);
  int64_t reduced = 1;
  for (int axis = 0; axis < reduce.x.rank(); ++axis) reduced *= reduce.y[axis] == 1 ? reduce.x[axis] : 1;
  const std::string_view kind = to_string(reduce.kind);
  if (reduced == 0 && (is_extreme(reduce.kind) || reduce.kind == ReduceKind::mean))
    reject("x {} is empty along an axis that y {} reduces, and nothing has no {}.", reduce.x, reduce.y, kind);
  if (reduce.indices && !is_extreme(reduce.kind))
    reject("indices are for min, max and max_abs, not {}.", kind);
  if (reduce.indices && reduced > max_step)
    reject("each output has {} inputs, but indices count only to 2^31 - 1.", reduced);
}

std::vector<Operand> Rules<Reduce>::operands(const Reduce& reduce, Pass /*pass*/) {
  const Operands tensor{reduce.dtype, reduce.layout};
  return {
      tensor("x", reduce.x), tensor("y", reduce.y, Access::blend),
      Operands{DataType::i32, reduce.layout}("indices", dims_if(reduce.indices, reduce.y), Access::write)};
}

}  // namespace anydnn
