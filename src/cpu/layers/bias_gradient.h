#pragma once

#include "cpu/algorithm.h"

namespace anydnn::cpu {

// Convolution's Pass::backward_bias: the sum of dy for each channel.
Offer offer_bias_gradient(const Request& request, const Machine& machine);

}  // namespace anydnn::cpu
