#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/algorithm.h"

namespace anydnn::cpu {

Offer offer_implicit_gemm(const Request& request, const Machine& machine);
Offer offer_winograd(const Request& request, const Machine& machine, int tile);
Offer offer_winograd_filter(const Request& request, const Machine& machine, int tile);

// The workspace that a convolution may ask for, as a number that is safe to compute with.
inline int64_t budget_of(const Request& request) {
  return static_cast<int64_t>(std::min(workspace_budget(request), size_t{1} << 56));
}

}  // namespace anydnn::cpu
