#pragma once

#include "anydnn/arguments.h"
#include "anydnn/tensor.h"

namespace anydnn {

// The matrix product c = alpha * a b + beta * c. Flat buffers are row-major; to transpose a matrix, view it
// with its strides swapped.
struct Matmul {
  Dims a{};  // m, k
  Dims b{};  // k, n
  DataType dtype = DataType::f32;

  bool operator==(const Matmul&) const = default;

  struct Forward {
    ConstTensor a{}, b{};
    Tensor c{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{a, b, c}, {alpha, beta}}; }
  };
};

}  // namespace anydnn
