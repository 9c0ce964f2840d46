// Between the reference's row-major doubles and tensors in host memory, of any strides.
#pragma once

#include "anydnn/tensor.h"
#include "reference/reference.h"

namespace anydnn::check {

// The nearest value that the data type holds.
inline double rounded(double value, DataType dtype) {
  return dtype == DataType::f32 ? static_cast<float>(value) : value;
}

reference::Values read_values(const ConstTensor& tensor);
void write_values(const reference::Values& values, const Tensor& tensor);

}  // namespace anydnn::check
