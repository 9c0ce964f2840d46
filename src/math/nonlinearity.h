#pragma once

#include "anydnn/activation.h"

namespace anydnn {

// An activation with its coefficient, as kernels take it.
struct Nonlinearity {
  ActivationKind kind = ActivationKind::identity;
  double coefficient = 0;

  constexpr bool is_identity() const { return kind == ActivationKind::identity; }
};

// The others' gradients follow from their input. This is cuDNN's choice too.
constexpr bool gradient_takes_output(ActivationKind kind) {
  return kind == ActivationKind::sigmoid || kind == ActivationKind::tanh || kind == ActivationKind::elu;
}

}  // namespace anydnn
