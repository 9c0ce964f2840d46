#pragma once

#include <cmath>

#include "anydnn/arguments.h"

namespace anydnn::cuda {

// How a result reaches its output: as alpha * result + beta * output, which is not read if beta is 0.
struct Blend {
  float alpha = 1, beta = 0;

  Blend() = default;
  explicit Blend(const Scalars& scalars)
      : alpha(static_cast<float>(scalars.alpha)), beta(static_cast<float>(scalars.beta)) {}

  constexpr bool reads_output() const { return beta != 0; }
  constexpr float operator()(float result, const float& output) const {
    return reads_output() ? fmaf(beta, output, alpha * result) : alpha * result;
  }
};

}  // namespace anydnn::cuda
