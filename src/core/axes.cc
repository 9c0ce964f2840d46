#include "core/axes.h"

#include <algorithm>

namespace anydnn {
namespace {

// Nobody has checked the strides of an axis of size 1, or of an empty tensor.
int64_t usable_stride(const Tensor& tensor, int axis) {
  return tensor.dims()[axis] > 1 && std::ranges::count(tensor.dims(), 0) == 0 ? tensor.strides()[axis] : 0;
}

}  // namespace

Dims Axes::of(const Dims& dims) const {
  Dims sizes;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (has(axis)) sizes.push_back(dims[axis]);
  }
  return sizes;
}

Tensor spread(const Tensor& tensor, Axes axes, const Dims& dims) {
  if (!tensor.present()) return {};
  Dims strides = dims;
  for (int axis = 0, own = 0; axis < dims.rank(); ++axis)
    strides[axis] = axes.has(axis) ? usable_stride(tensor, own++) : 0;
  return {tensor.data(), tensor.dtype(), dims, strides, tensor.device()};
}

Tensor broadcast(const Tensor& tensor, const Dims& dims) { return spread(tensor, ~Axes(), dims); }

Tensor split(const Tensor& tensor, int axis, int64_t outer, int64_t inner) {
  if (!tensor.present()) return {};
  Dims dims, strides;
  for (int a = 0; a < tensor.dims().rank(); ++a) {
    if (a == axis) {
      dims.push_back(outer);
      strides.push_back(inner * usable_stride(tensor, a));
    }
    dims.push_back(a == axis ? inner : tensor.dims()[a]);
    strides.push_back(usable_stride(tensor, a));
  }
  return {tensor.data(), tensor.dtype(), dims, strides, tensor.device()};
}

}  // namespace anydnn
