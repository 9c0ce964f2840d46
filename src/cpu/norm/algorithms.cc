#include "cpu/norm/algorithms.h"

namespace anydnn::cpu {

std::span<const Algorithm> algorithms(const Norm& /*norm*/, Pass pass) {
  static constexpr Algorithm forward[] = {{"fused", offer_norm_forward}};
  static constexpr Algorithm merge[] = {{"in_order", offer_norm_merge}};
  static constexpr Algorithm backward[] = {{"fused", offer_norm_backward}};
  if (pass == Pass::merge) return merge;
  return pass == Pass::forward || pass == Pass::inference || pass == Pass::statistics ? forward : backward;
}

std::span<const Algorithm> algorithms(const LocalNorm& /*norm*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"direct", offer_local_norm}};
  return list;
}

}  // namespace anydnn::cpu
