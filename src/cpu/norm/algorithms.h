#pragma once

#include "cpu/algorithm.h"

namespace anydnn::cpu {

// For Pass::forward and Pass::inference.
Offer offer_norm_forward(const Request& request, const Machine& machine);
Offer offer_norm_backward(const Request& request, const Machine& machine);

inline ActivationKind fused_activation(const Norm& norm) {
  return norm.ops == NormOps::norm ? ActivationKind::identity : norm.activation;
}

}  // namespace anydnn::cpu
