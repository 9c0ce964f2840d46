#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "anydnn/activation.h"
#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

// For x of N samples, C channels and spatial axes S:
enum class NormKind {
  //                  a mean for each    a scale for each
  batch,           // C                  C
  per_activation,  // C, S               C, S
  group,           // N, group           C
  instance,        // N, C               C
  layer,           // leading axis       of the last `axes` axes
  rms,             // likewise, but the mean is taken to be 0 and there is no bias
};

// What is fused with the normalization, as in cudnnNormOps.
enum class NormOps {
  norm,                 // y = t
  norm_activation,      // y = activation(t)
  norm_add_activation,  // y = activation(t + z)
};

ANYDNN_API std::string_view to_string(NormKind kind);
ANYDNN_API std::string_view to_string(NormOps ops);

// t = scale * (x - mean) / sqrt(variance + epsilon) + bias
// Parameters, statistics and their gradients are f64 for f64 data, and otherwise f32.
// Alpha and beta blend y and dx; the other outputs are overwritten.
struct Norm {
  Dims x{};  // batch, channels, and up to three spatial axes
  NormOps ops = NormOps::norm;
  ActivationKind activation = ActivationKind::relu;  // unused by NormOps::norm
  std::optional<double> coefficient{};               // the activation's
  double epsilon = 1e-5;
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;
  NormKind kind = NormKind::batch;
  int64_t groups = 1;  // for NormKind::group
  int64_t axes = 1;    // for NormKind::layer and rms
  // With an add and ReLU: the forward passes write a mask, and the backward passes read it in place of y.
  bool mask = false;
  // Each sample has a length along axis 2. What lies beyond it is not read, and its results are 0.
  bool ragged = false;
  bool frozen = false;  // Backward is the gradient of Inference
  int64_t parts = 1;    // for Merge

  bool operator==(const Norm&) const = default;

  // Normalizes with the statistics of x itself.
  struct Forward {
    ConstTensor x{};
    ConstTensor z{};  // norm_add_activation only
    ConstTensor scale{}, bias{};
    Tensor y{};  // may be x
    // Optional, as a pair, for batch and per_activation. Each moves towards the batch's value by `momentum`;
    // the variance is unbiased. An empty batch moves neither, and a single value per channel only the mean.
    Tensor running_mean{}, running_variance{};
    // Optional, as a pair: the mean and 1 / sqrt(variance + epsilon), which the backward pass takes.
    Tensor saved_mean{}, saved_inv_std{};
    Tensor mask{};          // i32, mask_words(x) of them
    ConstTensor lengths{};  // i32, one for each sample
    double alpha = 1, beta = 0;
    double momentum = 0.1;

    Arguments arguments() const {
      return {
          {x, z, scale, bias, y, running_mean, running_variance, saved_mean, saved_inv_std, mask, lengths},
          {alpha, beta, momentum}};
    }
  };

  // Normalizes with given statistics. For batch and per_activation.
  struct Inference {
    ConstTensor x{}, z{}, scale{}, bias{}, mean{}, variance{};
    Tensor y{};  // may be x
    Tensor mask{};
    ConstTensor lengths{};
    double alpha = 1, beta = 0;

    Arguments arguments() const {
      return {{x, z, scale, bias, mean, variance, y, mask, lengths}, {alpha, beta}};
    }
  };

  // With an add, ReLU needs y or the mask, and any other activation but the identity needs z.
  struct Backward {
    ConstTensor x{};
    ConstTensor y{};  // from a forward pass with alpha 1 and beta 0
    ConstTensor dy{}, scale{}, bias{}, saved_mean{}, saved_inv_std{};
    Tensor dx{};  // may be dy
    Tensor dz{};  // norm_add_activation only
    Tensor dscale{}, dbias{};
    ConstTensor z{}, mask{}, lengths{};
    ConstTensor mean{}, variance{};  // if frozen, in place of the saved pair
    double alpha = 1, beta = 0;

    Arguments arguments() const {
      return {{x, y, dy, scale, bias, saved_mean, saved_inv_std, dx, dz, dscale, dbias, z, mask, lengths,
               mean, variance},
              {alpha, beta}};
    }
  };

  // The rest are the phases of a batch norm whose batch lies in several parts, such as on several machines.
  // Forward is Statistics of each part, Merge, and Inference of each part.

  struct Statistics {
    ConstTensor x{};
    Tensor moments{};  // f64 [3, C]: the count, the mean, and the sum of squared deviations from it
    ConstTensor lengths{};

    Arguments arguments() const { return {{x, moments, lengths}}; }
  };

  struct Merge {
    ConstTensor moments{};  // f64 [parts, 3, C]
    Tensor mean{}, variance{}, inv_std{};
    Tensor count{};  // f64 [C]
    Tensor running_mean{}, running_variance{};
    double momentum = 0.1;

    Arguments arguments() const {
      return {{moments, mean, variance, inv_std, count, running_mean, running_variance},
              {.momentum = momentum}};
    }
  };

  // Backward is BackwardParameters of each part, adding up their results, and BackwardData of each part.

  struct BackwardParameters {
    ConstTensor x{}, y{}, dy{}, scale{}, bias{}, saved_mean{}, saved_inv_std{};
    Tensor dscale{}, dbias{};
    ConstTensor z{}, mask{}, lengths{};

    Arguments arguments() const {
      return {{x, y, dy, scale, bias, saved_mean, saved_inv_std, {}, {}, dscale, dbias, z, mask, lengths}};
    }
  };

  struct BackwardData {
    ConstTensor x{}, y{}, dy{}, scale{}, bias{}, saved_mean{}, saved_inv_std{};
    Tensor dx{}, dz{};
    ConstTensor dscale{}, dbias{};  // of the whole batch
    ConstTensor z{}, mask{}, lengths{};
    ConstTensor count{};  // from Merge
    double alpha = 1, beta = 0;

    Arguments arguments() const {
      return {
          {x, y, dy, scale, bias, saved_mean, saved_inv_std, dx, dz, dscale, dbias, z, mask, lengths, count},
          {alpha, beta}};
    }
  };
};

}  // namespace anydnn
