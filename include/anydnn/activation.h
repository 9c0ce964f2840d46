#pragma once

#include <optional>
#include <string_view>

#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

// Some have a coefficient c, whose default is given.
enum class ActivationKind {
  identity,
  relu,
  sigmoid,
  tanh,
  clipped_relu,  // x limited to the range from 0 to c = 6
  elu,           // c * (exp(x) - 1) below zero; c = 1
  swish,         // x * sigmoid(c * x); c = 1
  leaky_relu,    // c * x below zero; c = 0.01
  gelu,          // x times the normal distribution function of x
  hard_swish,    // x * clipped_relu(x + 3) / 6
};

ANYDNN_API std::string_view to_string(ActivationKind kind);

// A function of each element; NaN stays NaN. Both passes write alpha * result + beta * output.
struct Activation {
  Dims x{};
  ActivationKind kind = ActivationKind::relu;
  std::optional<double> coefficient{};
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Activation&) const = default;

  struct Forward {
    ConstTensor x{};
    Tensor y{};  // may be x
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, y}, {alpha, beta}}; }
  };

  // Sigmoid, tanh and ELU need y, and the others x. The one that is not needed is not read.
  struct Backward {
    ConstTensor x{};  // for ReLU, y serves as well
    ConstTensor y{};
    ConstTensor dy{};
    Tensor dx{};  // may be dy
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, y, dy, dx}, {alpha, beta}}; }
  };
};

}  // namespace anydnn
