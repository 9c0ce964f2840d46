// The module's entry point, and the limits that all its algorithms share.

#include <map>
#include <mutex>

#include "core/text.h"
#include "cuda/algorithm.h"
#include "cuda/runtime/indexer.h"
#include "cuda/runtime/stream.h"
#include "ops/norm.h"

namespace anydnn::cuda {
namespace {

// Empty if the problem is within them.
std::string beyond_limits(const Problem& problem) {
  if (const auto* conv = std::get_if<Conv>(&problem.operation)) {
    if (conv->transposed) return "has no transposed convolution on cuda";
    if (conv->add || conv->activation != ActivationKind::identity)
      return "fuses no add or activation on cuda";
  }
  if (const auto* norm = std::get_if<Norm>(&problem.operation)) {
    const ActivationKind activation = fused_activation(*norm).kind;
    if (norm->kind != NormKind::batch || norm->mask || norm->ragged || norm->frozen ||
        (problem.pass != Pass::forward && problem.pass != Pass::inference && problem.pass != Pass::backward))
      return "has only plain batch normalization on cuda, in one piece";
    if (activation != ActivationKind::identity && activation != ActivationKind::relu)
      return "fuses only relu on cuda";
  }
  if (const auto* softmax = std::get_if<Softmax>(&problem.operation)) {
    if (softmax->log || softmax->whole_samples) return "has only the plain softmax over channels on cuda";
  }
  for (const Operand& operand : operands(problem)) {
    if (operand.dims.empty()) continue;
    if (operand.dtype != DataType::f32)
      return fmt::format("needs f32 on cuda, got {}", to_string(operand.dtype));
    // An empty axis does not excuse the others, which kernels may still count through.
    int64_t extent = 1;
    for (const int64_t size : operand.dims) extent *= std::max<int64_t>(size, 1);
    if (extent > max_indices) {
      return fmt::format("needs tensors of under 2^31 elements on cuda, but {} is {}", operand.name,
                         to_string(operand.dims));
    }
  }
  return {};
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int index) : gpu_(describe_gpu(index)) {}

  std::vector<std::pair<std::string, std::string>> properties() const override {
    return {{"name", gpu_.name},
            {"gpu", std::to_string(gpu_.index)},
            {"architecture", fmt::format("sm_{}", gpu_.architecture)},
            {"processors", std::to_string(gpu_.processors)},
            {"memory", format_bytes(gpu_.memory_bytes)},
            {"l2", format_bytes(gpu_.l2_bytes)}};
  }

  std::string_view estimated_on() const override { return "the GPU"; }

  std::vector<Offer> offers(const Request& request) const override {
    const Problem& problem = request.problem;
    const auto list =
        std::visit([&](const auto& op) { return algorithms(op, problem.pass); }, problem.operation);
    if (list.empty()) return {{.name = "none", .declined = "this operation has no algorithm on cuda"}};
    const std::string reason = beyond_limits(problem);
    if (reason.empty()) return collect_offers(list, request, gpu_);
    std::vector<Offer> refusals;
    refusals.reserve(list.size());
    for (const Algorithm& algorithm : list) refusals.push_back({.name = algorithm.name, .declined = reason});
    return refusals;
  }

  std::unique_ptr<Queue> open(const ContextOptions& options) const override {
    return std::make_unique<Stream>(gpu_, options.stream);
  }

 private:
  Gpu gpu_;
};

}  // namespace

extern "C" ANYDNN_API BackendEntry anydnn_cuda_backend;

const Backend* anydnn_cuda_backend(const ContextOptions& options) {
  static std::mutex mutex;
  static auto& made = *new std::map<int, CudaBackend>;  // cached plans point into it until the process ends
  const int gpu = choose_gpu(options);
  const std::scoped_lock lock(mutex);
  return &made.try_emplace(gpu, gpu).first->second;
}

}  // namespace anydnn::cuda
