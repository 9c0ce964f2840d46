#include "anydnn/array.h"

#include <algorithm>
#include <utility>

#include "api/context_state.h"
#include "core/errors.h"
#include "core/footprint.h"
#include "ops/binding.h"

namespace anydnn {
namespace {

size_t bytes_in(const Dims& dims, DataType dtype) {
  return static_cast<size_t>(dims.elements()) * size_of(dtype);
}

Footprint checked_for_copy(std::string_view name, const ConstTensor& tensor, const Context& context) {
  if (!tensor.present()) reject("{} is missing.", name);
  if (tensor.device() != Device::cpu && tensor.device() != context.device()) {
    reject("{} is on {}, but the context is for {}.", name, to_string(tensor.device()),
           to_string(context.device()));
  }
  check_dims(name, tensor.dims());
  const Footprint footprint = checked_footprint(name, tensor);
  if (!footprint.dense || footprint.begin != footprint.origin) {
    reject("{} {} with strides {} is not dense; the identity activation copies between any strides.", name,
           tensor.dims(), tensor.strides());
  }
  if (tensor.device() != Device::cpu) check_memory(*context.state().queue, name, tensor);
  return footprint;
}

}  // namespace

Array::Array(const Context& context, const Dims& dims, Layout layout, DataType dtype) {
  check_dims("array", dims);
  Queue& queue = *context.state().queue;
  memory_ = queue.allocate(bytes_in(dims, dtype));
  queue.zero(memory_.get(), bytes_in(dims, dtype));
  queue.synchronize();  // or the zeros could overtake what another stream writes here
  Tensor::operator=({memory_.get(), dtype, dims, dense_strides(dims, layout), context.device()});
}

Array& Array::operator=(Array&& other) noexcept {
  Tensor::operator=(std::exchange(static_cast<Tensor&>(other), {}));
  memory_ = std::exchange(other.memory_, {});
  return *this;
}

void copy(const Context& context, const ConstTensor& from, const Tensor& to) {
  const Footprint source = checked_for_copy("copy: the source", from, context);
  const Footprint destination = checked_for_copy("copy: the destination", to, context);
  const bool flat = from.dims().rank() == 1 || to.dims().rank() == 1;
  const bool alike = flat ? from.dims().elements() == to.dims().elements()
                          : from.dims() == to.dims() && same_strides(from, to);
  if (!alike || from.dtype() != to.dtype()) {
    reject("copy: the source is {} {} with strides {}, but the destination is {} {} with strides {}.",
           to_string(from.dtype()), from.dims(), from.strides(), to_string(to.dtype()), to.dims(),
           to.strides());
  }
  if (source.collides_with(destination)) reject("copy: the source overlaps the destination.");
  if (source.begin == source.end) return;
  context.state().queue->copy(from.data(), to.data(), source.end - source.begin);
  if (from.device() == Device::cpu || to.device() == Device::cpu) context.synchronize();
}

}  // namespace anydnn
