#pragma once

#include "cpu/algorithm.h"
#include "ops/norm.h"

namespace anydnn::cpu {

// For Pass::forward and Pass::inference.
Offer offer_norm_forward(const Request& request, const Machine& machine);
Offer offer_norm_backward(const Request& request, const Machine& machine);

}  // namespace anydnn::cpu
