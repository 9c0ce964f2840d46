#include "ops/binding.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/errors.h"
#include "core/footprint.h"
#include "ops/operand.h"

namespace anydnn {
namespace {

void check_presence(std::span<const Operand> operands, const Arguments& arguments) {
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    const bool present = arguments.tensors[i].present();
    if (operand.access == Access::prepared) {
      if (present || arguments.prepared == nullptr)
        reject("{} must come from Plan::prepare().", operand.name);
    } else if (operand.dims.empty()) {
      if (present) reject("{} was given, but this problem has no use for it.", operand.name);
    } else if (!present) {
      if (!operand.optional) reject("{} is missing; it must be a tensor {}.", operand.name, operand.dims);
    } else if (!operand.needs.empty()) {
      const auto other = std::ranges::find(operands, operand.needs, &Operand::name) - operands.begin();
      if (!arguments.tensors[static_cast<size_t>(other)].present()) {
        reject("{} was given without {}; give both or neither.", operand.name, operand.needs);
      }
    }
  }
}

void check_overlaps(std::span<const Operand> operands, const Call& call,
                    std::span<const std::byte> workspace) {
  const auto start = reinterpret_cast<uintptr_t>(workspace.data());
  const Footprint scratch{.begin = start, .end = start + workspace.size(), .origin = start};

  std::array<Footprint, Arguments::max_operands> footprints;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor& tensor = call.tensors[i];
    if (!tensor.present()) continue;
    const Operand& operand = operands[i];
    footprints[i] = checked_footprint(operand.name, tensor);
    if (operand.is_output() && !footprints[i].distinct) {
      reject(
          "{} {} with strides {} may overlap itself; each stride of an output must clear the smaller ones.",
          operand.name, tensor.dims(), tensor.strides());
    }
    if (footprints[i].collides_with(scratch)) reject("{} overlaps the workspace.", operand.name);

    for (size_t j = 0; j < i; ++j) {
      const Operand& other = operands[j];
      if (!(operand.is_output() || other.is_output()) || !footprints[i].collides_with(footprints[j]))
        continue;
      if (operand.may_replace != other.name && operand.may_also_replace != other.name) {
        reject("{} overlaps {}; it needs memory of its own.", operand.name, other.name);
      }
      if (tensor.data() != call.tensors[j].data() || !same_strides(tensor, call.tensors[j])) {
        reject("{} overlaps {}; to work in place, give both the same view.", operand.name, other.name);
      }
    }
  }
}

// Unlike a cast, this does not depend on the caller's rounding mode, and it makes a later cast exact.
double nearest_f32(double value) {
  constexpr int digits = std::numeric_limits<float>::digits;
  if (!std::isfinite(value)) return value;
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::round(std::ldexp(fraction, digits)), exponent - digits);
}

}  // namespace

Tensor bind_tensor(const Operand& operand, const ConstTensor& given, Device device) {
  if (given.device() != device) {
    reject("{} is on {}, but the plan is for {}.", operand.name, to_string(given.device()),
           to_string(device));
  }
  if (given.dtype() != operand.dtype) {
    reject("{} is {}, but the problem needs {}.", operand.name, to_string(given.dtype()),
           to_string(operand.dtype));
  }
  // Outputs were writable when the caller named them; Arguments holds all tensors alike.
  void* data = const_cast<void*>(given.data());
  if (given.dims() == operand.dims) return {data, operand.dtype, operand.dims, given.strides(), device};

  const bool flat = given.dims().rank() == 1 && given.strides() == Dims{1};
  if (!flat) reject("{} is {}, but the problem needs {}.", operand.name, given.dims(), operand.dims);
  if (given.dims()[0] != operand.dims.elements()) {
    reject("{} holds {} elements, but {} needs {}.", operand.name, given.dims()[0], operand.dims,
           operand.dims.elements());
  }
  return {data, operand.dtype, operand.dims, dense_strides(operand.dims, operand.layout), device};
}

void bind_norm(const FoldedNorm& norm, int64_t channels, DataType dtype, Call& call) {
  if (!(norm.epsilon >= 0 && std::isfinite(norm.epsilon)))
    reject("the norm's epsilon is {}, but must be finite and not negative.", norm.epsilon);
  const std::pair<std::string_view, const ConstTensor&> tensors[] = {{"the norm's scale", norm.scale},
                                                                     {"the norm's bias", norm.bias},
                                                                     {"the norm's mean", norm.mean},
                                                                     {"the norm's variance", norm.variance}};
  auto* bound = call.tensors.data();
  for (const auto& [name, given] : tensors) {
    if (!given.present()) reject("{} is missing; it must be a tensor [{}].", name, channels);
    *bound = bind_tensor({name, {channels}, computed_type(dtype)}, given, Device::cpu);
    checked_footprint(name, *bound++);
  }
}

void check_memory(const Queue& queue, std::string_view name, const ConstTensor& tensor) {
  if (tensor.present() && std::ranges::count(tensor.dims(), 0) == 0) queue.check_memory(name, tensor.data());
}

void bind_arguments(std::span<const Operand> operands, const Arguments& arguments,
                    std::span<const std::byte> workspace, Device device, Call& call) {
  check_presence(operands, arguments);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (arguments.tensors[i].present())
      call.tensors[i] = bind_tensor(operands[i], arguments.tensors[i], device);
  }
  check_overlaps(operands, call, workspace);
  if (device != Device::cpu) {
    for (size_t i = 0; i < operands.size(); ++i) check_memory(*call.queue, operands[i].name, call.tensors[i]);
    if (!workspace.empty()) call.queue->check_memory("the workspace", workspace.data());
  }

  call.scalars = arguments.scalars;
  if (operands.front().dtype != DataType::f64 &&
      std::ranges::find_if(operands, &Operand::is_output)->dtype != DataType::f64) {
    call.scalars.alpha = nearest_f32(call.scalars.alpha);
    call.scalars.beta = nearest_f32(call.scalars.beta);
    call.scalars.z_scale = nearest_f32(call.scalars.z_scale);
  }
  if (!(call.scalars.momentum >= 0 && call.scalars.momentum <= 1)) {
    reject("momentum is {}, but must be from 0 to 1.", call.scalars.momentum);
  }
}

}  // namespace anydnn
