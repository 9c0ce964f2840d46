#pragma once

#include "anydnn/arguments.h"
#include "anydnn/tensor.h"

namespace anydnn {

// Softmax over the channels, for each sample and position. Both passes write alpha * result + beta * output.
struct Softmax {
  Dims x{};  // batch, channels, and up to three spatial axes
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;
  bool log = false;            // y is the logarithm
  bool whole_samples = false;  // over the channels and the positions together

  bool operator==(const Softmax&) const = default;

  struct Forward {
    ConstTensor x{};
    Tensor y{};  // may be x
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, y}, {alpha, beta}}; }
  };

  struct Backward {
    ConstTensor y{}, dy{};
    Tensor dx{};  // may be dy
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{y, dy, dx}, {alpha, beta}}; }
  };
};

}  // namespace anydnn
