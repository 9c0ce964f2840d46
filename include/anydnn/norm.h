#pragma once

#include <string_view>

#include "anydnn/activation.h"
#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

// What is fused with the normalization, as in cudnnNormOps.
enum class NormOps {
  norm,                 // y = t
  norm_activation,      // y = activation(t)
  norm_add_activation,  // y = activation(t + z)
};

ANYDNN_API std::string_view to_string(NormOps ops);

// Batch normalization of each channel: t = scale * (x - mean) / sqrt(variance + epsilon) + bias.
// Scale, bias, the statistics and their gradients have one element per channel.
// Alpha and beta blend y and dx; the other outputs are overwritten.
struct Norm {
  Dims x{};  // batch, channels, and up to three spatial axes
  NormOps ops = NormOps::norm;
  ActivationKind activation = ActivationKind::relu;  // unused by NormOps::norm
  double epsilon = 1e-5;
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Norm&) const = default;

  // Normalizes with the batch's own statistics.
  struct Forward {
    ConstTensor x{};
    ConstTensor z{};  // norm_add_activation only
    ConstTensor scale{}, bias{};
    Tensor y{};  // may be x
    // Optional, as a pair. Each moves towards the batch's value by `momentum`; the variance is unbiased.
    // An empty batch moves neither, and a single value per channel only the mean.
    Tensor running_mean{}, running_variance{};
    // Optional, as a pair: the mean and 1 / sqrt(variance + epsilon), which the backward pass takes.
    Tensor saved_mean{}, saved_inv_std{};
    double alpha = 1, beta = 0;
    double momentum = 0.1;

    Arguments arguments() const {
      return {{x, z, scale, bias, y, running_mean, running_variance, saved_mean, saved_inv_std},
              {alpha, beta, momentum}};
    }
  };

  // Normalizes with given statistics.
  struct Inference {
    ConstTensor x{};
    ConstTensor z{};  // norm_add_activation only
    ConstTensor scale{}, bias{}, mean{}, variance{};
    Tensor y{};  // may be x
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, z, scale, bias, mean, variance, y}, {alpha, beta}}; }
  };

  struct Backward {
    ConstTensor x{};
    ConstTensor y{};  // norm_add_activation only; from a forward pass with alpha 1 and beta 0
    ConstTensor dy{}, scale{}, bias{}, saved_mean{}, saved_inv_std{};
    Tensor dx{};  // may be dy
    Tensor dz{};  // norm_add_activation only
    Tensor dscale{}, dbias{};
    double alpha = 1, beta = 0;

    Arguments arguments() const {
      return {{x, y, dy, scale, bias, saved_mean, saved_inv_std, dx, dz, dscale, dbias}, {alpha, beta}};
    }
  };
};

}  // namespace anydnn
