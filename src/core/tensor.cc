#include "anydnn/tensor.h"

#include <algorithm>

#include "core/errors.h"

namespace anydnn {

size_t size_of(DataType dtype) {
  switch (dtype) {
    case DataType::f32:
    case DataType::i32:
      return 4;
    case DataType::f64:
      return 8;
    case DataType::bf16:
    case DataType::f16:
      return 2;
  }
  reject("{} is not a data type.", static_cast<int>(dtype));
}

Dims dense_strides(const Dims& dims, Layout layout) {
  Dims strides = dims;
  int64_t stride = 1;
  const auto place = [&](int axis) {
    strides[axis] = stride;
    if (__builtin_mul_overflow(stride, std::max<int64_t>(dims[axis], 1), &stride)) {
      reject("the size of {} overflows 64 bits.", dims);
    }
  };
  const bool channels_last = layout == Layout::nhwc && dims.rank() > 2;
  if (channels_last) place(1);
  for (int axis = dims.rank() - 1; axis >= 0; --axis) {
    if (axis != 1 || !channels_last) place(axis);
  }
  return strides;
}

}  // namespace anydnn
