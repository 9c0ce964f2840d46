#include "anydnn/array.h"

#include <algorithm>
#include <utility>

#include "api/context_state.h"
#include "core/errors.h"
#include "core/footprint.h"

namespace anydnn {
namespace {

size_t bytes_in(const Dims& dims, DataType dtype) {
  return static_cast<size_t>(dims.elements()) * size_of(dtype);
}

Footprint dense_footprint(std::string_view name, const ConstTensor& tensor) {
  if (!tensor.present()) reject("{} is missing.", name);
  check_dims(name, tensor.dims());
  const Footprint footprint = checked_footprint(name, tensor);
  if (!footprint.dense || footprint.begin != footprint.origin) {
    reject("{} {} with strides {} is not dense; the identity activation copies between any strides.", name,
           tensor.dims(), tensor.strides());
  }
  return footprint;
}

}  // namespace

Array::Array(const Context& context, const Dims& dims, Layout layout, DataType dtype) {
  check_dims("array", dims);
  const Backend& backend = context.state().backend;
  memory_ = backend.allocate(bytes_in(dims, dtype));
  backend.zero(memory_.get(), bytes_in(dims, dtype));
  Tensor::operator=({memory_.get(), dtype, dims, dense_strides(dims, layout), context.device()});
}

Array& Array::operator=(Array&& other) noexcept {
  Tensor::operator=(std::exchange(static_cast<Tensor&>(other), {}));
  memory_ = std::exchange(other.memory_, {});
  return *this;
}

void copy(const Context& context, const ConstTensor& from, const Tensor& to) {
  const Footprint source = dense_footprint("copy: the source", from);
  const Footprint destination = dense_footprint("copy: the destination", to);
  const bool flat = from.dims().rank() == 1 || to.dims().rank() == 1;
  const bool alike = flat ? from.dims().elements() == to.dims().elements()
                          : from.dims() == to.dims() && same_strides(from, to);
  if (!alike || from.dtype() != to.dtype()) {
    reject("copy: the source is {} {} with strides {}, but the destination is {} {} with strides {}.",
           to_string(from.dtype()), from.dims(), from.strides(), to_string(to.dtype()), to.dims(),
           to.strides());
  }
  if (source.collides_with(destination)) reject("copy: the source overlaps the destination.");
  if (source.begin != source.end)
    context.state().backend.copy(from.data(), to.data(), source.end - source.begin);
}

}  // namespace anydnn
