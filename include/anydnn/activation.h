#pragma once

#include <string_view>

#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

enum class ActivationKind { identity, relu };

ANYDNN_API std::string_view to_string(ActivationKind kind);

// A function of each element; NaN stays NaN. Both passes write alpha * result + beta * output, so the
// identity also scales, adds, and converts between layouts.
struct Activation {
  Dims x{};
  ActivationKind kind = ActivationKind::relu;
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Activation&) const = default;

  struct Forward {
    ConstTensor x{};
    Tensor y{};  // may be x
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, y}, {alpha, beta}}; }
  };

  struct Backward {
    ConstTensor x{};  // for ReLU, y serves as well
    ConstTensor dy{};
    Tensor dx{};  // may be dy
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, dy, dx}, {alpha, beta}}; }
  };
};

}  // namespace anydnn
