#include "ops/matmul.h"

#include "core/errors.h"
#include "core/footprint.h"

namespace anydnn {
namespace {

Dims c_dims(const Matmul& matmul) { return {matmul.a[0], matmul.b[1]}; }

}  // namespace

void Rules<Matmul>::normalize(Matmul& matmul) {
  check_shape("a", matmul.a, 2, 2);
  check_shape("b", matmul.b, 2, 2);
  if (matmul.a[1] != matmul.b[0]) {
    reject("a {} has {} columns, so b needs as many rows, but it is {}.", matmul.a, matmul.a[1], matmul.b);
  }
  check_dims("c", c_dims(matmul));
}

std::vector<Operand> Rules<Matmul>::operands(const Matmul& matmul, Pass /*pass*/) {
  return {{.name = "a", .dims = matmul.a, .dtype = matmul.dtype},
          {.name = "b", .dims = matmul.b, .dtype = matmul.dtype},
          {.name = "c", .dims = c_dims(matmul), .dtype = matmul.dtype, .access = Access::blend}};
}

double Rules<Matmul>::flops(const Matmul& matmul, Pass /*pass*/) {
  return 2 * static_cast<double>(c_dims(matmul).elements()) * static_cast<double>(matmul.a[1]);
}

}  // namespace anydnn
