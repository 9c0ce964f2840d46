#include "cuda/norm/algorithms.h"

namespace anydnn::cuda {

std::span<const Algorithm> algorithms(const Norm& /*norm*/, Pass pass) {
  static constexpr Algorithm forward[] = {{"fused", offer_norm_forward}};
  static constexpr Algorithm backward[] = {{"fused", offer_norm_backward}};
  return pass == Pass::backward ? backward : forward;
}

}  // namespace anydnn::cuda
