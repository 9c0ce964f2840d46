#include "cpu/backend.h"

#include <cstring>

#include "core/os.h"
#include "core/process_lock.h"
#include "core/text.h"
#include "cpu/algorithm.h"

namespace anydnn::cpu {
namespace {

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

  std::vector<Offer> offers(const Request& request) const override {
    const Problem& problem = request.problem;
    const auto list =
        std::visit([&](const auto& op) { return algorithms(op, problem.pass); }, problem.operation);
    std::vector<Offer> result;
    result.reserve(list.size());
    for (const Algorithm& algorithm : list) {
      result.emplace_back(algorithm.offer(request, machine_)).name = algorithm.name;
    }
    return result;
  }

  std::shared_ptr<void> allocate(size_t bytes) const override { return os::allocate(bytes); }
  void zero(void* to, size_t bytes) const override { std::memset(to, 0, bytes); }
  void copy(const void* from, void* to, size_t bytes) const override { std::memcpy(to, from, bytes); }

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
