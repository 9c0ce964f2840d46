#include "support/guarded_tensor.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "check/values.h"

namespace anydnn::test {
namespace {

// How many elements the tensor reaches from its origin, upwards if `sign` is 1 and downwards if it is -1.
size_t reach(const Dims& dims, const Dims& strides, int64_t sign) {
  int64_t elements = 0;
  for (int axis = 0; axis < dims.rank() && dims.elements() > 0; ++axis) {
    elements += std::max<int64_t>(0, sign * strides[axis] * (dims[axis] - 1));
  }
  return static_cast<size_t>(elements);
}

size_t elements_spanned(const Dims& dims, const Dims& strides) {
  return dims.elements() == 0 ? 0 : reach(dims, strides, -1) + 1 + reach(dims, strides, 1);
}

}  // namespace

GuardedTensor::GuardedTensor(DataType dtype, const Dims& dims, const Dims& strides, Flush flush)
    : buffer_(elements_spanned(dims, strides) * size_of(dtype), flush),
      view_(buffer_.bytes().data() + reach(dims, strides, -1) * size_of(dtype), dtype, dims, strides) {}

bool GuardedTensor::gaps_are_untouched() const {
  // A twin with zeros for elements is still dirty in the gaps alone.
  const GuardedTensor twin(view_.dtype(), view_.dims(), view_.strides());
  check::write_values({view_.dims(), std::vector<double>(static_cast<size_t>(view_.dims().elements()))},
                      twin.view_);
  const auto intact = [](std::byte own, std::byte mask) { return (own & mask) == mask; };
  return std::ranges::equal(buffer_.bytes(), twin.buffer_.bytes(), intact) && buffer_.slack_is_untouched();
}

std::span<std::byte> bytes_spanned(const ConstTensor& tensor) {
  const size_t size = size_of(tensor.dtype());
  return {
      const_cast<std::byte*>(tensor.data<std::byte>()) - reach(tensor.dims(), tensor.strides(), -1) * size,
      elements_spanned(tensor.dims(), tensor.strides()) * size};
}

Dims random_strides(const Dims& dims, Layout layout, Random& random) {
  Dims strides = dense_strides(dims, layout);
  std::vector<int> axes(static_cast<size_t>(dims.rank()));  // the innermost first
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, {}, [&](int axis) { return strides[axis]; });
  if (random.one_in(2)) {
    for (int64_t i = std::ssize(axes) - 1; i > 0; --i) {
      std::iter_swap(axes.begin() + i, axes.begin() + random.between(0, i));
    }
  }

  int64_t covered = 1;
  for (const int axis : axes) {
    if (dims[axis] <= 1) {
      strides[axis] = random.between(-1000, 1000);
      continue;
    }
    const int64_t step = covered + (random.one_in(3) ? random.between(1, 2) : 0);
    strides[axis] = random.one_in(5) ? -step : step;
    covered = step * dims[axis];
  }
  return strides;
}

}  // namespace anydnn::test
