#include "cpu/conv/algorithms.h"

namespace anydnn::cpu {
namespace {

constexpr Algorithm correlations[] = {
    {"implicit_gemm", offer_implicit_gemm},
};

constexpr Algorithm filter_gradients[] = {
    {"implicit_gemm", offer_implicit_gemm_filter},
};

}  // namespace

std::span<const Algorithm> algorithms(const Conv& /*conv*/, Pass pass) {
  if (pass == Pass::backward_filter) return filter_gradients;
  return correlations;
}

}  // namespace anydnn::cpu
