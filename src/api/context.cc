#include "anydnn/context.h"

#include "api/context_state.h"
#include "core/errors.h"
#include "core/names.h"
#include "core/os.h"
#include "cpu/backend.h"
#include "cpu/runtime/thread_pool.h"
#include "cpu/simd/target.h"

namespace anydnn {
namespace {

const Backend& backend_for(const ContextOptions& options) {
  if (!is_named(options.device)) reject("context: {} is not a device.", static_cast<int>(options.device));
  return cpu::backend(cpu::simd_named(options.simd.empty() ? os::environment("ANYDNN_SIMD") : options.simd));
}

std::shared_ptr<Executor> executor_for(const ContextOptions& options) {
  if (options.executor == nullptr) return cpu::pool_executor(options.threads);
  if (options.threads != 0) {
    reject("context: threads is {}, but must be 0 when an executor is given.", options.threads);
  }
  return options.executor;
}

bool verbose_is_set() {
  const std::string value = os::environment("ANYDNN_VERBOSE");
  return !value.empty() && value != "0";
}

}  // namespace

std::string_view version() { return ANYDNN_VERSION; }

std::vector<std::string> simd_targets() {
  std::vector<std::string> targets;
  for (const cpu::Simd simd : cpu::usable_simd()) targets.emplace_back(to_string(simd));
  return targets;
}

Context::State::State(const ContextOptions& options)
    : device(options.device),
      backend(backend_for(options)),
      executor(executor_for(options)),
      verbose(verbose_is_set()),
      workspaces(backend) {
  if (options.statistics) ledger.emplace();
}

Context::Context(const ContextOptions& options) : state_(std::make_shared<State>(options)) {}

Device Context::device() const { return state_->device; }

int Context::threads() const { return state_->executor->threads(); }

std::vector<std::pair<std::string, std::string>> Context::properties() const {
  return state_->backend.properties();
}

std::vector<Statistic> Context::statistics() const {
  return state_->ledger ? state_->ledger->rows() : std::vector<Statistic>();
}

void Context::reset_statistics() const {
  if (state_->ledger) state_->ledger->reset();
}

}  // namespace anydnn
