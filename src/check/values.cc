#include "check/values.h"

namespace anydnn::check {
namespace {

// Calls visit(index, offset) for each element, in row-major order.
void walk(const ConstTensor& tensor, const auto& visit) {
  const Dims& dims = tensor.dims();
  const Dims& strides = tensor.strides();
  const int64_t count = dims.elements();
  Dims place = Dims::filled(dims.rank(), 0);
  for (int64_t index = 0, offset = 0; index < count; ++index) {
    visit(index, offset);
    for (int axis = dims.rank() - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++place[axis] < dims[axis]) break;
      offset -= dims[axis] * strides[axis];
      place[axis] = 0;
    }
  }
}

}  // namespace

reference::Values read_values(const ConstTensor& tensor) {
  reference::Values values{tensor.dims(), std::vector<double>(static_cast<size_t>(tensor.dims().elements()))};
  walk(tensor, [&](int64_t index, int64_t offset) {
    values[index] =
        tensor.dtype() == DataType::f64 ? tensor.data<double>()[offset] : tensor.data<float>()[offset];
  });
  return values;
}

void write_values(const reference::Values& values, const Tensor& tensor) {
  walk(tensor, [&](int64_t index, int64_t offset) {
    if (tensor.dtype() == DataType::f64) {
      tensor.data<double>()[offset] = values[index];
    } else {
      tensor.data<float>()[offset] = static_cast<float>(values[index]);
    }
  });
}

}  // namespace anydnn::check
