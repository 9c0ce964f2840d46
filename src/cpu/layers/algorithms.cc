#include "cpu/layers/algorithms.h"

namespace anydnn::cpu {

std::span<const Algorithm> algorithms(const Activation& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"elementwise", offer_activation}};
  return list;
}

std::span<const Algorithm> algorithms(const AffineGrid& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"direct", offer_affine_grid}};
  return list;
}

std::span<const Algorithm> algorithms(const Combine& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"elementwise", offer_combine}};
  return list;
}

std::span<const Algorithm> algorithms(const Ctc& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"forward_backward", offer_ctc}};
  return list;
}

std::span<const Algorithm> algorithms(const Dropout& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"elementwise", offer_dropout}};
  return list;
}

std::span<const Algorithm> algorithms(const Fill& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"elementwise", offer_fill}};
  return list;
}

std::span<const Algorithm> algorithms(const GridSample& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"direct", offer_grid_sample}};
  return list;
}

std::span<const Algorithm> algorithms(const Im2col& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"copy", offer_im2col}};
  return list;
}

std::span<const Algorithm> algorithms(const Pool& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"direct", offer_pool}};
  return list;
}

std::span<const Algorithm> algorithms(const Reduce& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"blocked", offer_reduce}};
  return list;
}

std::span<const Algorithm> algorithms(const Softmax& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"online", offer_softmax}};
  return list;
}

std::span<const Algorithm> algorithms(const Transform& /*op*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"elementwise", offer_transform}};
  return list;
}

}  // namespace anydnn::cpu
