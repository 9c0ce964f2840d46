#pragma once

#include <optional>

#include "ops/algorithm.h"

namespace anydnn::cpu::winograd {

// The refusal, if the request is not one for Winograd.
inline std::optional<Offer> refusal(const Request& request) {
  const auto& conv = std::get<Conv>(request.problem.operation);
  const Dims ones{1, 1};
  if (request.math == Math::strict) return decline("strict math allows no transforms");
  if (conv.w.rank() != 4 || conv.w[2] != 3 || conv.w[3] != 3) {
    return decline("needs a 3x3 filter, got {}",
                   to_string(Dims(std::span(conv.w.begin() + 2, conv.w.end()))));
  }
  if (conv.stride != ones) return decline("needs stride 1x1, got {}", to_string(conv.stride));
  if (conv.dilation != ones) return decline("needs dilation 1x1, got {}", to_string(conv.dilation));
  if (conv.x.elements() == 0) return decline("needs an input that is not empty");
  return {};
}

}  // namespace anydnn::cpu::winograd
