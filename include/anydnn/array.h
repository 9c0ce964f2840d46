#pragma once

#include <memory>

#include "anydnn/context.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

// A dense tensor that owns its memory on a context's device. It starts as zeros.
class ANYDNN_API Array : public Tensor {
 public:
  Array() = default;
  Array(const Context& context, const Dims& dims, Layout layout = Layout::nchw,
        DataType dtype = DataType::f32);

  Array(Array&& other) noexcept { *this = std::move(other); }
  Array& operator=(Array&& other) noexcept;

 private:
  std::shared_ptr<void> memory_;
};

// Copies elements in memory order, to or from the context's device. The two tensors are dense and alike in
// type and size; they are also alike in dimensions and strides, unless one of them is a flat buffer.
// A copy to or from the host is done when this returns; one within a GPU is put on the context's stream.
ANYDNN_API void copy(const Context& context, const ConstTensor& from, const Tensor& to);

}  // namespace anydnn
