#include "cpu/conv/algorithms.h"

#include "cpu/layers/bias_gradient.h"

namespace anydnn::cpu {
namespace {

template <auto offer, int tile>
Offer with_tile(const Request& request, const Machine& machine) {
  return offer(request, machine, tile);
}

constexpr Algorithm correlations[] = {
    {"implicit_gemm", offer_implicit_gemm},         {"winograd_2x2", with_tile<offer_winograd, 2>},
    {"winograd_3x3", with_tile<offer_winograd, 3>}, {"winograd_4x4", with_tile<offer_winograd, 4>},
    {"winograd_5x5", with_tile<offer_winograd, 5>}, {"winograd_6x6", with_tile<offer_winograd, 6>},
};

constexpr Algorithm filter_gradients[] = {
    {"implicit_gemm", offer_implicit_gemm},
    {"winograd_2x2", with_tile<offer_winograd_filter, 2>},
    {"winograd_3x3", with_tile<offer_winograd_filter, 3>},
    {"winograd_4x4", with_tile<offer_winograd_filter, 4>},
    {"winograd_5x5", with_tile<offer_winograd_filter, 5>},
    {"winograd_6x6", with_tile<offer_winograd_filter, 6>},
};

constexpr Algorithm bias_gradients[] = {
    {"channel_sum", offer_bias_gradient},
};

}  // namespace

std::span<const Algorithm> algorithms(const Conv& /*conv*/, Pass pass) {
  if (pass == Pass::backward_filter) return filter_gradients;
  if (pass == Pass::backward_bias) return bias_gradients;
  return correlations;
}

}  // namespace anydnn::cpu
