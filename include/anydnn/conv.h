#pragma once

#include <cstdint>

#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

// Convolution as neural networks mean it (cross-correlation), over one to three spatial axes:
//
//   y[n, k, o] = bias[k] + sum over c, r of x[n, c, o * stride - padding + r * dilation] * w[k, c, r]
//
// with x zero outside the image. Every pass writes alpha * result + beta * output.
struct Conv {
  Dims x{};  // batch, channels, spatial
  Dims w{};  // output channels, channels / groups, spatial
  // One value per spatial axis, or one for them all.
  Dims stride{1};
  Dims padding{0};
  Dims dilation{1};
  int64_t groups = 1;
  // What the plan is made for, and how it reads flat buffers. Tensors may come with any strides.
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Conv&) const = default;

  struct Forward {
    ConstTensor x{}, w{};
    ConstTensor bias{};  // optional
    Tensor y{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, w, bias, y}, {alpha, beta}}; }
  };

  struct Inference {
    ConstTensor x{};
    const PreparedWeights& w;
    ConstTensor bias{};  // optional
    Tensor y{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, {}, bias, y}, {alpha, beta}, &w}; }
  };

  struct BackwardData {
    ConstTensor dy{}, w{};
    Tensor dx{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{dy, w, dx}, {alpha, beta}}; }
  };

  struct BackwardFilter {
    ConstTensor x{}, dy{};
    Tensor dw{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, dy, dw}, {alpha, beta}}; }
  };

  struct BackwardBias {
    ConstTensor dy{};
    Tensor dbias{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{dy, dbias}, {alpha, beta}}; }
  };
};

// The dimensions of y.
ANYDNN_API Dims output_dims(const Conv& conv);

}  // namespace anydnn
