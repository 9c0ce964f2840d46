#pragma once

#include "anydnn/activation.h"

namespace anydnn::reference {

inline double activate(ActivationKind kind, double x) {
  return kind == ActivationKind::relu && x < 0 ? 0 : x;
}

// ReLU stops the gradient at zero and below, and so lets it through at NaN.
inline double gradient(ActivationKind kind, double x, double dy) {
  return kind == ActivationKind::relu && x <= 0 ? 0 : dy;
}

}  // namespace anydnn::reference
