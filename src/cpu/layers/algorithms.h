#pragma once

#include "cpu/algorithm.h"

namespace anydnn::cpu {

Offer offer_activation(const Request& request, const Machine& machine);
Offer offer_pool(const Request& request, const Machine& machine);
Offer offer_softmax(const Request& request, const Machine& machine);

}  // namespace anydnn::cpu
