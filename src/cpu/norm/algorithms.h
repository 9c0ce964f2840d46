#pragma once

#include "cpu/algorithm.h"
#include "ops/norm.h"

namespace anydnn::cpu {

// For Pass::forward, inference and statistics.
Offer offer_norm_forward(const Request& request, const Machine& machine);
Offer offer_norm_merge(const Request& request, const Machine& machine);
// For Pass::backward and its two phases.
Offer offer_norm_backward(const Request& request, const Machine& machine);
// A part of Pass::backward, which writes only dscale and dbias.
Offer offer_norm_parameters(const Request& request, const Machine& machine);

Offer offer_local_norm(const Request& request, const Machine& machine);

}  // namespace anydnn::cpu
