#pragma once

#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

// Copies out what a convolution's windows cover. y is [batch, channels * taps, positions], each in row-major
// order. Both passes write alpha * result + beta * output.
struct Im2col {
  Dims x{};  // batch, channels, and one to three spatial axes
  // One value per spatial axis, or one for them all.
  Dims window{};
  Dims stride{1}, padding{0}, dilation{1};
  Layout layout = Layout::nchw;  // of x; a flat y is row-major
  DataType dtype = DataType::f32;

  bool operator==(const Im2col&) const = default;

  struct Forward {
    ConstTensor x{};
    Tensor y{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, y}, {alpha, beta}}; }
  };

  struct Backward {
    ConstTensor dy{};
    Tensor dx{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{dy, dx}, {alpha, beta}}; }
  };
};

// The dimensions of y.
ANYDNN_API Dims output_dims(const Im2col& im2col);

}  // namespace anydnn
