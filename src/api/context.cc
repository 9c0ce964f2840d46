#include "anydnn/context.h"

#include "api/backends.h"
#include "api/context_state.h"
#include "core/os.h"
#include "cpu/simd/target.h"

namespace anydnn {
namespace {

bool verbose_is_set() {
  const std::string value = os::environment("ANYDNN_VERBOSE");
  return !value.empty() && value != "0";
}

// Whoever runs a program sets the variable, and the program may not even know of it, so it must not stop one.
std::optional<TuningFile> tuning_file_for(const ContextOptions& options, const Backend& backend) {
  using enum TuningFile::OnFailure;
  if (!options.tuning_file.empty()) return TuningFile(options.tuning_file, backend, refuse);
  const std::string path = os::environment("ANYDNN_TUNING_FILE");
  if (path.empty()) return {};
  return TuningFile(path, backend, warn);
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
      queue(backend.open(options)),
      verbose(verbose_is_set()),
      workspaces(*queue),
      tuning_file(tuning_file_for(options, backend)) {
  if (options.statistics) ledger.emplace();
  if (tuning_file) tuning_file->load(rankings);
}

Context::Context(const ContextOptions& options) : state_(std::make_shared<State>(options)) {}

Device Context::device() const { return state_->device; }

int Context::threads() const { return state_->queue->threads(); }

std::vector<std::pair<std::string, std::string>> Context::properties() const {
  return state_->backend.properties();
}

void Context::synchronize() const { state_->queue->synchronize(); }

std::vector<Statistic> Context::statistics() const {
  return state_->ledger ? state_->ledger->rows() : std::vector<Statistic>();
}

void Context::reset_statistics() const {
  if (state_->ledger) state_->ledger->reset();
}

}  // namespace anydnn
