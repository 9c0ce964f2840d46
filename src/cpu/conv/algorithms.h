#pragma once

#include "cpu/algorithm.h"
#include "cpu/conv/job.h"

namespace anydnn::cpu {

// What choices are made for under strict math, where a sample's bits must not follow its batch.
inline constexpr int64_t strict_batch = 8;

// For the forward and backward-data directions. One that leaves Offer::prepare empty reads a copied_filter().
Offer offer_implicit_gemm(const ConvJob& job, const Machine& machine);
Offer offer_depthwise(const ConvJob& job, const Machine& machine);
Offer offer_planes(const ConvJob& job, const Machine& machine);
Offer offer_col2im(const ConvJob& job, const Machine& machine);
Offer offer_fft(const ConvJob& job, const Machine& machine);
Offer offer_winograd(const ConvJob& job, const Machine& machine, int tile);

// For the filter gradient.
Offer offer_pixel_sum(const ConvJob& job, const Machine& machine);
Offer offer_depthwise_gradient(const ConvJob& job, const Machine& machine);
Offer offer_planes_gradient(const ConvJob& job, const Machine& machine);
Offer offer_window_sum(const ConvJob& job, const Machine& machine);
Offer offer_fft_gradient(const ConvJob& job, const Machine& machine);
Offer offer_winograd_gradient(const ConvJob& job, const Machine& machine, int tile);

// For the forward direction and the filter gradient.
Offer offer_subsampled(const ConvJob& job, const Machine& machine);

// Gives an offer for inference what it lacks of Offer::prepare, and Offer::fold.
void add_preparation(Offer& offer, const Conv& conv, const ConvJob& job, const Machine& machine);

}  // namespace anydnn::cpu
