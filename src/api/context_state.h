#pragma once

#include <memory>
#include <optional>

#include "anydnn/context.h"
#include "api/workspace_pool.h"
#include "ops/backend.h"
#include "planner/ledger.h"
#include "planner/ranking.h"
#include "planner/tuning_file.h"

namespace anydnn {

// Or it would be exported along with Context.
struct [[gnu::visibility("hidden")]] Context::State {
  explicit State(const ContextOptions& options);

  const Device device;
  const Backend& backend;
  const std::unique_ptr<Queue> queue;
  const bool verbose;
  WorkspacePool workspaces;
  std::optional<Ledger> ledger;
  const std::optional<TuningFile> tuning_file;
  Rankings rankings;
};

}  // namespace anydnn
