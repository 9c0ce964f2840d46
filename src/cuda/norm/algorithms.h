#pragma once

#include "cuda/algorithm.h"
#include "ops/norm.h"

namespace anydnn::cuda {

// For Pass::forward and Pass::inference.
Offer offer_norm_forward(const Request& request, const Gpu& gpu);
Offer offer_norm_backward(const Request& request, const Gpu& gpu);

}  // namespace anydnn::cuda
