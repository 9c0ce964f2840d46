// Between the reference's row-major doubles and tensors in host memory, of any strides.
#pragma once

#include "anydnn/tensor.h"
#include "reference/reference.h"

namespace anydnn::check {

reference::Values read_values(const ConstTensor& tensor);
void write_values(const reference::Values& values, const Tensor& tensor);

}  // namespace anydnn::check
