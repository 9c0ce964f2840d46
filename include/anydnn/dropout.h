#pragma once

#include <cstdint>

#include "anydnn/arguments.h"
#include "anydnn/tensor.h"

namespace anydnn {

// Zeroes each element with the given probability, and divides the others by 1 - probability.
struct Dropout {
  Dims x{};
  double probability = 0.5;
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Dropout&) const = default;

  // The mask follows from the problem, the seed and the step. Count the step up to get another.
  struct Forward {
    ConstTensor x{};
    Tensor y{};     // may be x
    Tensor mask{};  // i32, mask_words(x) of them
    uint64_t seed = 0, step = 0;
    double alpha = 1, beta = 0;

    Arguments arguments() const {
      return {{x, y, mask}, {.alpha = alpha, .beta = beta, .seed = seed, .step = step}};
    }
  };

  struct Backward {
    ConstTensor dy{};
    Tensor dx{};  // may be dy
    ConstTensor mask{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{dy, dx, mask}, {alpha, beta}}; }
  };
};

}  // namespace anydnn
