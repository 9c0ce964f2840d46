#include "trial.h"

#include <limits>
#include <new>
#include <stdexcept>

#include <fmt/core.h>

namespace anydnn::cli {
namespace {

std::vector<Trial> not_run(Status status, std::string reason) {
  std::vector<Trial> trials;
  trials.push_back({.status = status, .reason = std::move(reason)});
  return trials;
}

std::vector<Trial> plan_trials(const Context& context, const Problem& problem, const PlanOptions& options) {
  const auto plan_with = [&](const std::string& algorithm) {
    PlanOptions named = options;
    named.algorithm = algorithm;
    return Plan(context, problem, named);
  };
  const Plan preferred = plan_with({});
  std::vector<Trial> trials;
  const auto add = [&](const Plan& plan) {
    trials.push_back({.plan = plan, .preferred = plan.algorithm() == preferred.algorithm()});
  };

  if (options.algorithm == all) {
    for (const Candidate& candidate : preferred.candidates()) {
      if (candidate.declined.empty()) add(plan_with(candidate.name));
    }
    return trials;
  }
  try {
    add(plan_with(options.algorithm));
    return trials;
  } catch (const Error& refusal) {
    return not_run(Status::skipped, refusal.what());
  }
}

void run_and_judge(const Context& context, const reference::Evaluation& inputs, const check::Judge& judge,
                   Trial& trial, const Plan& plan) {
  auto workload = std::make_unique<check::Workload>(context, plan, inputs);
  workload->run();
  const check::Verdict verdict = judge(workload->outputs());
  trial.verdict = verdict;
  if (verdict.passed()) {
    trial.status = Status::ok;
    trial.workload = std::move(workload);
  } else {
    trial.reason = fmt::format("{} has a relative error of {:.1e}, but the bound is {:.0e}.", verdict.operand,
                               verdict.error, verdict.bound);
  }
}

}  // namespace

std::vector<Trial> run_trials(const Context& context, const Problem& problem, const Options& options) {
  const std::string too_large = "the problem's tensors do not fit in memory.";
  try {
    std::vector<Trial> trials = plan_trials(context, problem, options.plan);
    if (trials.front().status == Status::skipped) return trials;

    const reference::Evaluation inputs = check::make_inputs(problem, options.recipe);
    const check::Judge judge = options.every_output
                                   ? check::Judge(problem, inputs, std::numeric_limits<double>::infinity())
                                   : check::Judge(problem, inputs);
    for (Trial& trial : trials) run_and_judge(context, inputs, judge, trial, trial.plan.value());
    return trials;
  } catch (const Error& error) {
    return not_run(Status::failed, error.what());
  } catch (const std::bad_alloc&) {
    return not_run(Status::failed, too_large);
  } catch (const std::length_error&) {
    return not_run(Status::failed, too_large);
  }
}

}  // namespace anydnn::cli
