#include "report.h"

#include <cstdio>
#include <map>

#include "commands.h"
#include "core/text.h"
#include "json.h"
#include "problem_list.h"
#include "progress.h"

namespace anydnn::cli {
namespace {

double gflops_per_second(const Problem& problem, const Timing& timing) {
  return flops(problem) / timing.median_seconds * 1e-9;
}

std::string_view to_string(Status status) {
  return status == Status::ok ? "ok" : status == Status::skipped ? "skipped" : "failed";
}

Json as_json(const Listed& listed, const Trial& trial) {
  Json row{{"problem", to_string(listed.problem)}, {"status", to_string(trial.status)}};
  if (!listed.source.empty()) row["source"] = listed.source;
  if (!trial.reason.empty()) row["reason"] = trial.reason;
  if (trial.plan) {
    row["algorithm"] = trial.plan->algorithm();
    row["preferred"] = trial.preferred;
    row["workspace_bytes"] = trial.plan->workspace_size();
  }
  if (trial.verdict) {
    row["error"] = trial.verdict->error;
    row["bound"] = trial.verdict->bound;
    row["compared"] = trial.verdict->compared;
  }
  if (trial.timing) {
    row["seconds"] = trial.timing->median_seconds;
    row["best_seconds"] = trial.timing->best_seconds;
    row["calls"] = trial.timing->calls;
    row["gflops_per_second"] = gflops_per_second(listed.problem, *trial.timing);
  }
  return row;
}

std::string as_text(const Listed& listed, const Trial& trial) {
  std::string text = "  ";
  if (trial.plan) text += fmt::format("{} {:<14} ", trial.preferred ? '*' : ' ', trial.plan->algorithm());
  if (trial.status == Status::skipped) return text + "skipped: " + trial.reason;
  if (trial.status == Status::failed) {
    return fmt::format("{}FAILED{}{}: {}", text, listed.source.empty() ? "" : " at ", listed.source,
                       trial.reason);
  }
  text += trial.timing ? fmt::format("{:>9} {:>8.1f} GFLOP/s", format_seconds(trial.timing->median_seconds),
                                     gflops_per_second(listed.problem, *trial.timing))
                       : "ok";
  return fmt::format("{}  error {:.1e}  workspace {}", text, trial.verdict.value().error,
                     format_bytes(trial.plan.value().workspace_size()));
}

}  // namespace

int report_trials(const Options& options, const std::function<void(std::span<Trial>)>& measure) {
  const Context context(options.context);
  const std::vector<Listed> list = list_problems(options.selection);
  Progress progress(list.size());
  std::map<Status, int> count;
  Json results = Json::array();

  for (const Listed& listed : list) {
    progress.begin(to_string(listed.problem));
    std::vector<Trial> trials = run_trials(context, listed.problem, options);
    if (measure) measure(trials);
    progress.clear();

    if (!options.json) fmt::print("{}\n", to_string(listed.problem));
    for (const Trial& trial : trials) {
      ++count[trial.status];
      if (options.json) {
        results.push_back(as_json(listed, trial));
      } else {
        fmt::print("{}\n", as_text(listed, trial));
      }
    }
    static_cast<void>(std::fflush(stdout));
  }

  if (options.json) {
    print_json({{"machine", describe_machine(context)}, {"results", results}});
  } else {
    fmt::print("{} ok, {} failed, {} skipped\n", count[Status::ok], count[Status::failed],
               count[Status::skipped]);
  }
  // A run that skipped everything has shown nothing.
  return count[Status::failed] > 0 || count[Status::ok] == 0 ? exit_failed : 0;
}

int run_check(const Options& options) { return report_trials(options); }

}  // namespace anydnn::cli
