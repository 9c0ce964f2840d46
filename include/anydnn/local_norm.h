#pragma once

#include <cstdint>
#include <string_view>

#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

// The axes that a window spans.
enum class LocalNormKind {
  channels,  // local response normalization
  spatial,   // divisive normalization
};

ANYDNN_API std::string_view to_string(LocalNormKind kind);

// y = x / (offset + strength * s)^power, where s is the mean over a window of (x - the centre's mean)^2.
// A window starts (window - 1) / 2 before its centre. What lies outside of x counts, but adds nothing.
// Alpha and beta blend every output.
struct LocalNorm {
  Dims x{};  // batch, channels, and up to three spatial axes
  LocalNormKind kind = LocalNormKind::channels;
  int64_t window = 5;
  double strength = 1e-4, power = 0.75, offset = 2;
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const LocalNorm&) const = default;

  struct Forward {
    ConstTensor x{};
    ConstTensor means{};  // optional; like x
    Tensor y{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, means, y}, {alpha, beta}}; }
  };

  struct Backward {
    ConstTensor x{}, means{}, dy{};
    Tensor dmeans{};  // with the means, which count as an input of their own
    Tensor dx{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, means, dy, dmeans, dx}, {alpha, beta}}; }
  };
};

}  // namespace anydnn
