#pragma once

#include "anydnn/tensor.h"
#include "support/guarded_buffer.h"
#include "support/random.h"

namespace anydnn::test {

// A tensor whose first or last element touches a guard page. Its elements and its gaps start as NaN.
class GuardedTensor {
 public:
  GuardedTensor(DataType dtype, const Dims& dims, const Dims& strides, Flush flush = Flush::back);

  const Tensor& view() const { return view_; }
  const GuardedBuffer& buffer() const { return buffer_; }
  // Whether every byte that belongs to no element is as it started.
  bool gaps_are_untouched() const;

 private:
  GuardedBuffer buffer_;
  Tensor view_;
};

// From the tensor's lowest element to its highest.
std::span<std::byte> bytes_spanned(const ConstTensor& tensor);

// Strides under which no two elements meet: the axes in `layout`'s order or any other, some reversed, some
// with gaps, and nonsense on those of size 1.
Dims random_strides(const Dims& dims, Layout layout, Random& random);

}  // namespace anydnn::test
