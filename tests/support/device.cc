#include "support/device.h"

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "support/guarded_tensor.h"

namespace anydnn::test {
namespace {

std::span<float> as_floats(std::span<std::byte> bytes) {
  return {reinterpret_cast<float*>(bytes.data()), bytes.size() / sizeof(float)};
}

}  // namespace

Device tested_device() {
  const char* name = std::getenv("ANYDNN_TEST_DEVICE");
  for (const Device device : {Device::cpu, Device::cuda}) {
    if (name == nullptr || name == to_string(device)) return device;
  }
  throw std::invalid_argument("ANYDNN_TEST_DEVICE must be cpu or cuda");
}

std::vector<std::string> tested_targets() {
  return tested_device() == Device::cpu ? simd_targets() : std::vector<std::string>(1);
}

Context tested_context(const std::string& target, ContextOptions options) {
  options.simd = target;
  if (tested_device() == Device::cpu) return Context(options);
  if (options.statistics) return Context({.device = Device::cuda, .statistics = true});
  static const Context shared(Device::cuda);  // a new one takes milliseconds
  return shared;
}

Problem as_tested(Problem problem) {
  if (tested_device() == Device::cuda)
    std::visit([](auto& op) { op.dtype = DataType::f32; }, problem.operation);
  return problem;
}

std::vector<Pass> tested_passes(const Operation& operation) {
  if (tested_device() == Device::cpu) return passes(operation);
  if (std::holds_alternative<Norm>(operation)) return {Pass::forward, Pass::backward, Pass::inference};
  return operation.index() <= Operation(Softmax()).index() ? passes(operation) : std::vector<Pass>();
}

Mirror::Mirror(const Context& context, std::span<std::byte> host)
    : context_(context), host_(host), copy_(context, {std::ssize(as_floats(host))}) {
  copy(context_, as_floats(host_), copy_);
}

Tensor Mirror::of(const ConstTensor& host) const {
  std::byte* data = copy_.data<std::byte>() + (host.data<std::byte>() - host_.data());
  return {data, host.dtype(), host.dims(), host.strides(), context_.device()};
}

std::span<std::byte> Mirror::of(std::span<std::byte> host) const {
  return {copy_.data<std::byte>() + (host.data() - host_.data()), host.size()};
}

bool Mirror::differs() const {
  std::vector<float> now(as_floats(host_).size());
  copy(context_, copy_, now);
  return !now.empty() && std::memcmp(now.data(), host_.data(), host_.size()) != 0;
}

void Mirror::fetch() const { copy(context_, copy_, as_floats(host_)); }

void run_from_host(const Context& context, const Problem& problem, Arguments arguments) {
  const Plan plan(context, problem);
  if (context.device() == Device::cpu) return plan.run(arguments);

  std::vector<Mirror> inputs, outputs;
  for (size_t i = 0; i < plan.operands().size(); ++i) {
    ConstTensor& tensor = arguments.tensors[i];
    if (!tensor.present()) continue;
    auto& mirrors = plan.operands()[i].is_output() ? outputs : inputs;
    tensor = mirrors.emplace_back(context, bytes_spanned(tensor)).of(tensor);
  }
  plan.run(arguments);
  for (const Mirror& output : outputs) output.fetch();
}

}  // namespace anydnn::test
