#pragma once

#include "cuda/algorithm.h"

namespace anydnn::cuda {

// For any problem that Products takes.
Offer offer_implicit_gemm(const Request& request, const Gpu& gpu);
Offer offer_im2col(const Request& request, const Gpu& gpu);

}  // namespace anydnn::cuda
