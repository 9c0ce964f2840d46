#include <cstdio>

#include "commands.h"
#include "json.h"
#include "problem_list.h"

namespace anydnn::cli {
namespace {

void add_plan(const Plan& plan, Json& row) {
  row["algorithm"] = plan.algorithm();
  row["workspace_bytes"] = plan.workspace_size();
  for (const Candidate& candidate : plan.candidates()) row["candidates"].push_back(as_json(candidate));
}

}  // namespace

int run_explain(const Options& options) {
  const Context context(options.context);
  PlanOptions plan_options = options.plan;
  if (plan_options.algorithm == all) plan_options.algorithm.clear();  // an explanation lists them all anyway

  int status = 0;
  Json results = Json::array();
  for (const auto& [problem, source] : list_problems(options.selection)) {
    Json row{{"problem", to_string(problem)}, {"flops", flops(problem)}};
    if (!source.empty()) row["source"] = source;
    try {
      const Plan plan(context, problem, plan_options);
      add_plan(plan, row);
      if (!options.json) fmt::print("{}", plan.explain());
    } catch (const Error& error) {
      row["reason"] = error.what();
      static_cast<void>(std::fflush(stdout));
      fmt::print(stderr, "anydnn: {}: {}\n", source.empty() ? to_string(problem) : source, error.what());
      status = exit_failed;
    }
    results.push_back(std::move(row));
  }
  if (options.json) print_json({{"machine", describe_machine(context)}, {"results", results}});
  return status;
}

}  // namespace anydnn::cli
