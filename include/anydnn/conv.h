#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "anydnn/activation.h"
#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

enum class ConvMode {
  cross_correlation,  // what neural networks call convolution
  convolution,        // the filter is reversed along every spatial axis
};

ANYDNN_API std::string_view to_string(ConvMode mode);

// Convolution over one to three spatial axes, with x zero outside the image:
//
//   sum[n, k, o] = sum over c, r of x[n, c, o * stride - padding + r * dilation] * w[k, c, r]
//   y = activation(alpha * sum + bias + z_scale * z + beta * y)
//
// The backward passes write alpha * result + beta * output.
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

  Dims padding_after{};  // at the end of each axis, if it differs from the padding at the start
  ConvMode mode = ConvMode::cross_correlation;

  // Each x[o] is added, times w[r], to y[o * stride - padding + r * dilation].
  // w is then channels, output channels / groups, spatial.
  bool transposed = false;
  Dims output_padding{0};  // lengthens a transposed convolution's y at the end of each axis

  // Fused with the forward and inference passes. The others refuse them.
  bool add = false;  // takes z
  ActivationKind activation = ActivationKind::identity;
  std::optional<double> coefficient{};  // the activation's

  bool operator==(const Conv&) const = default;

  struct Forward {
    ConstTensor x{}, w{};
    ConstTensor bias{};  // optional
    ConstTensor z{};     // with `add` only
    Tensor y{};          // may be z
    double alpha = 1, beta = 0, z_scale = 1;

    Arguments arguments() const {
      return {{x, w, bias, z, y}, {.alpha = alpha, .beta = beta, .z_scale = z_scale}};
    }
  };

  struct Inference {
    ConstTensor x{};
    const PreparedWeights& w;
    ConstTensor bias{};  // optional
    ConstTensor z{};     // with `add` only
    Tensor y{};          // may be z
    double alpha = 1, beta = 0, z_scale = 1;

    Arguments arguments() const {
      return {{x, {}, bias, z, y}, {.alpha = alpha, .beta = beta, .z_scale = z_scale}, &w};
    }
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

// A batch normalization with given statistics, to fold into prepared weights. It applies to
// alpha * sum + bias. Each tensor has one element per output channel, in f64 for an f64 problem and else f32.
struct FoldedNorm {
  ConstTensor scale{}, bias{}, mean{}, variance{};
  double epsilon = 1e-5;
};

// The dimensions of y.
ANYDNN_API Dims output_dims(const Conv& conv);

}  // namespace anydnn
