// What `check` and `bench` share: running a problem's algorithms and judging their results.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/judge.h"
#include "check/workload.h"
#include "options.h"

namespace anydnn::cli {

enum class Status {
  ok,
  skipped,  // the algorithm asked for does not take the problem
  failed,
};

struct Timing {
  double median_seconds = 0;
  double best_seconds = 0;
  size_t calls = 0;
};

// One algorithm on one problem.
struct Trial {
  Status status = Status::failed;
  std::string reason{};  // unless it is ok
  std::optional<Plan> plan{};
  bool preferred = false;  // by the planner
  std::optional<check::Verdict> verdict{};
  std::unique_ptr<check::Workload> workload{};  // if it is ok
  std::optional<Timing> timing{};
};

// Runs each selected algorithm once, all on the same inputs. A problem that cannot be run is a failed trial.
std::vector<Trial> run_trials(const Context& context, const Problem& problem, const Options& options);

}  // namespace anydnn::cli
