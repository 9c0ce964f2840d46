#pragma once

#include <algorithm>
#include <optional>

#include "ops/algorithm.h"
#include "ops/conv.h"

namespace anydnn::cpu::winograd {

// The refusal, if the request is not one for Winograd.
inline std::optional<Offer> refusal(const Request& request, int tile) {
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

  // Past these two limits the promised accuracy is at risk. A tile's corners round worst, and need the rest
  // of it to average out; and the blocks of channels are added in one running sum.
  constexpr int64_t most_channels = 4096;
  const Pass pass = request.problem.pass;
  const Dims tiled = pass == Pass::backward_data ? conv.x : Rules<Conv>::y_dims(conv);
  if (tile > std::max<int64_t>(3, std::min(tiled[2], tiled[3]))) {
    return decline("needs a map of at least one tile, got {}x{}", tiled[2], tiled[3]);
  }
  const int64_t summed = pass == Pass::backward_data ? conv.w[0] / conv.groups : conv.w[1];
  if (pass != Pass::backward_filter && summed > most_channels) {
    return decline("sums at most {} channels, got {}", most_channels, summed);
  }
  return {};
}

}  // namespace anydnn::cpu::winograd
