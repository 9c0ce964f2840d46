// Our side of the comparison: the planner's default choice, through the public API.
// Usage: bench_anydnn [cpu|cuda]

#include <algorithm>
#include <memory>

#include "worker.h"

namespace anydnn::bench {
namespace {

Route route_of(const Plan& plan, const Job& job) {
  Arguments arguments;
  ConstTensor plain_weights;
  for (size_t i = 0; i < job.operands.size(); ++i) {
    (job.operands[i].access == Access::prepared ? plain_weights : arguments.tensors[i]) =
        ConstTensor(job.arrays[i]);
  }
  const auto weights = std::make_shared<std::vector<PreparedWeights>>();
  return {plan.algorithm(),
          [plan, plain_weights, weights](size_t copies) {
            while (plain_weights.present() && weights->size() < copies) {
              weights->push_back(plan.prepare(plain_weights));
            }
          },
          [plan, arguments, weights](size_t copy) mutable {
            if (!weights->empty()) arguments.prepared = &(*weights)[copy];
            plan.run(arguments);
          }};
}

std::vector<Route> routes(const Job& job) {
  const Plan choice(job.context, job.problem);
  std::vector<Route> result{route_of(choice, job)};
  if (!job.every_algorithm) return result;

  // The last resorts would take seconds to lose.
  const double hopeless_seconds = std::max(0.05, 10 * choice.candidates().front().estimated_seconds);
  for (const Candidate& other : choice.candidates()) {
    if (other.name == choice.algorithm() || !other.declined.empty()) continue;
    if (other.estimated_seconds > hopeless_seconds) continue;
    result.push_back(route_of(Plan(job.context, job.problem, {.algorithm = other.name}), job));
  }
  return result;
}

// Claims the threads of a large machine, and notes how much work it would have had for them.
struct CountingExecutor : Executor {
  int threads() const override { return 64; }
  void parallel_for(int64_t count, TaskRef task) override {
    most_tasks = std::max(most_tasks, count);
    for (int64_t i = 0; i < count; ++i) task(i);
  }

  int64_t most_tasks = 1;
};

Figures inspect(const Job& job) {
  const auto executor = std::make_shared<CountingExecutor>();
  const Context context({.executor = executor, .statistics = true});
  const Plan plan(context, job.problem);
  const Route route = route_of(plan, job);
  route.prepare(1);
  executor->most_tasks = 1;
  route.run(0);

  Figures figures{{"tasks", executor->most_tasks}, {"workspace_bytes", plan.workspace_size()}};
  const Statistic statistic = context.statistics().at(0);
  if (statistic.tiles > 0) {
    figures["direct_share"] =
        static_cast<double>(statistic.direct_tiles) / static_cast<double>(statistic.tiles);
  }
  return figures;
}

}  // namespace
}  // namespace anydnn::bench

int main(int argc, char** argv) {
  using namespace anydnn;
  const Device device = argc > 1 && argv[1] == to_string(Device::cuda) ? Device::cuda : Device::cpu;
  return bench::serve({.version = std::string(version()), .routes = bench::routes, .inspect = bench::inspect},
                      device);
}
