#include "cuda/layers/algorithms.h"

namespace anydnn::cuda {

std::span<const Algorithm> algorithms(const Activation& /*activation*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"elementwise", offer_activation}};
  return list;
}

std::span<const Algorithm> algorithms(const Pool& /*pool*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"direct", offer_pool}};
  return list;
}

std::span<const Algorithm> algorithms(const Softmax& /*softmax*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"online", offer_softmax}};
  return list;
}

}  // namespace anydnn::cuda
