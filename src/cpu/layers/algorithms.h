#pragma once

#include "cpu/algorithm.h"

namespace anydnn::cpu {

Offer offer_activation(const Request& request, const Machine& machine);
Offer offer_affine_grid(const Request& request, const Machine& machine);
Offer offer_combine(const Request& request, const Machine& machine);
Offer offer_ctc(const Request& request, const Machine& machine);
Offer offer_dropout(const Request& request, const Machine& machine);
Offer offer_fill(const Request& request, const Machine& machine);
Offer offer_grid_sample(const Request& request, const Machine& machine);
Offer offer_im2col(const Request& request, const Machine& machine);
Offer offer_pool(const Request& request, const Machine& machine);
Offer offer_reduce(const Request& request, const Machine& machine);
Offer offer_softmax(const Request& request, const Machine& machine);
Offer offer_transform(const Request& request, const Machine& machine);

}  // namespace anydnn::cpu
