#pragma once

#include "cuda/algorithm.h"

namespace anydnn::cuda {

Offer offer_activation(const Request& request, const Gpu& gpu);
Offer offer_bias_gradient(const Request& request, const Gpu& gpu);
Offer offer_pool(const Request& request, const Gpu& gpu);
Offer offer_softmax(const Request& request, const Gpu& gpu);

// Between any strides, on the call's stream and with its scalars. The tensors are not empty.
void copy_elements(const Call& call, const Tensor& from, const Tensor& to);

}  // namespace anydnn::cuda
