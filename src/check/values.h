// Between the reference's row-major doubles and tensors in host memory, of any strides.
#pragma once

#include "anydnn/tensor.h"
#include "reference/reference.h"

namespace anydnn::check {

// The nearest value that the data type holds.
double rounded(double value, DataType dtype);

// How far a value near this one may move when it is stored as bf16 or f16. Zero for the wider types.
double storage_error(double value, DataType dtype);

reference::Values read_values(const ConstTensor& tensor);
void write_values(const reference::Values& values, const Tensor& tensor);

}  // namespace anydnn::check
