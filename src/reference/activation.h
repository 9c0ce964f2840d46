#pragma once

#include <optional>

#include "anydnn/activation.h"

namespace anydnn::reference {

struct Function {
  ActivationKind kind = ActivationKind::identity;
  std::optional<double> coefficient{};

  double operator()(double x) const;
  // Where the function is flat, it stops even a dy of NaN. At a kink it takes the lower side, or the flat
  // one.
  double gradient(double x, double y, double dy) const;
};

}  // namespace anydnn::reference
