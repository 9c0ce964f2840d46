#pragma once

#include "cpu/algorithm.h"

namespace anydnn::cpu {

// Forward, inference and backward data.
Offer offer_implicit_gemm(const Request& request, const Machine& machine);
template <int tile>
Offer offer_winograd(const Request& request, const Machine& machine);

// Backward filter.
Offer offer_implicit_gemm_filter(const Request& request, const Machine& machine);
template <int tile>
Offer offer_winograd_filter(const Request& request, const Machine& machine);

}  // namespace anydnn::cpu
