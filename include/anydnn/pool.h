#pragma once

#include <string_view>

#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

enum class PoolKind {
  max,                      // padding never wins, NaN always does, and a tie goes to the first element
  average,                  // divides by the size of the window
  average_exclude_padding,  // divides by the number of real elements in it
};

ANYDNN_API std::string_view to_string(PoolKind kind);

// Pooling over one to three spatial axes. Both passes write alpha * result + beta * output.
struct Pool {
  Dims x{};  // batch, channels, spatial
  PoolKind kind = PoolKind::max;
  // One value per spatial axis, or one for them all.
  Dims window{};
  Dims stride{};    // empty means the window
  Dims padding{0};  // less than the window
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Pool&) const = default;

  struct Forward {
    ConstTensor x{};
    Tensor y{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, y}, {alpha, beta}}; }
  };

  struct Backward {
    ConstTensor x{};  // optional for the averages
    ConstTensor dy{};
    Tensor dx{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, dy, dx}, {alpha, beta}}; }
  };
};

// The dimensions of y.
ANYDNN_API Dims output_dims(const Pool& pool);

}  // namespace anydnn
