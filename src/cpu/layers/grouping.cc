#include "cpu/layers/grouping.h"

#include <cstdlib>

namespace anydnn::cpu {

Grouping Grouping::in_logical_order(int rank, Axes channels) {
  Grouping grouping;
  for (int axis = rank - 1; axis >= 0; --axis)
    (channels.has(axis) ? grouping.channel_axes : grouping.position_axes).push_back(axis);
  return grouping;
}

Grouping Grouping::in_memory_order(const Tensor& tensor, Axes channels) {
  Grouping grouping = in_logical_order(tensor.dims().rank(), channels);
  const auto spacing = [&](int64_t axis) {
    return std::abs(loop_over({&tensor}, static_cast<int>(axis)).strides[0]);
  };
  for (Dims* axes : {&grouping.channel_axes, &grouping.position_axes}) {
    for (int i = 1; i < axes->rank(); ++i) {
      for (int j = i; j > 0 && spacing((*axes)[j - 1]) > spacing((*axes)[j]); --j)
        std::swap((*axes)[j - 1], (*axes)[j]);
    }
  }
  return grouping;
}

Nest nest_over(const NestOperands& operands, const Dims& axes) {
  Nest nest;
  for (const int64_t axis : axes) nest.enclose(loop_over(operands, static_cast<int>(axis)));
  return nest;
}

}  // namespace anydnn::cpu
