#include "cpu/backend.h"

#include <cstring>

#include "core/errors.h"
#include "core/os.h"
#include "core/process_lock.h"
#include "core/text.h"
#include "cpu/algorithm.h"
#include "cpu/runtime/thread_pool.h"

namespace anydnn::cpu {
namespace {

// Everything is done by the time that it returns.
class CpuQueue final : public Queue {
 public:
  explicit CpuQueue(std::shared_ptr<Executor> executor) : executor_(std::move(executor)) {}

  int threads() const override { return executor_->threads(); }

  std::shared_ptr<void> allocate(size_t bytes) override { return os::allocate(bytes); }
  void check_memory(std::string_view /*name*/, const void* /*memory*/) const override {}

  void zero(void* to, size_t bytes) override { std::memset(to, 0, bytes); }
  void copy(const void* from, void* to, size_t bytes) override { std::memcpy(to, from, bytes); }
  void submit(const std::function<void(const Call&)>& work, Call& call) override {
    call.executor = executor_.get();
    work(call);
  }

  void synchronize() override {}

 private:
  std::shared_ptr<Executor> executor_;
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(Simd simd) : machine_(detect_machine(simd)) {}

  std::vector<std::pair<std::string, std::string>> properties() const override {
    const auto size = [](int64_t bytes) { return format_bytes(static_cast<size_t>(bytes)); };
    return {{"name", os::cpu_name()},
            {"simd", std::string(to_string(machine_.simd))},
            {"l2", size(machine_.l2_bytes)},
            {"l3", size(machine_.l3_bytes)}};
  }

  std::string_view estimated_on() const override { return "one core"; }

  std::vector<Offer> offers(const Request& request) const override {
    const Problem& problem = request.problem;
    const auto list =
        std::visit([&](const auto& op) { return algorithms(op, problem.pass); }, problem.operation);
    return collect_offers(list, request, machine_);
  }

  std::unique_ptr<Queue> open(const ContextOptions& options) const override {
    if (options.executor == nullptr) return std::make_unique<CpuQueue>(pool_executor(options.threads));
    if (options.threads != 0) {
      reject("context: threads is {}, but must be 0 when an executor is given.", options.threads);
    }
    return std::make_unique<CpuQueue>(options.executor);
  }

 private:
  Machine machine_;
};

}  // namespace

const Backend& backend(Simd simd) {
  static constinit std::array<const Backend*, simd_count> made{};
  const auto lock = lock_process();
  const Backend*& slot = made[static_cast<size_t>(simd)];
  if (slot == nullptr) slot = new CpuBackend(simd);
  return *slot;
}

}  // namespace anydnn::cpu
