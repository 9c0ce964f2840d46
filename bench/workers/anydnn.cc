// Our side of the comparison: the planner's default choice, through the public API.

#include "worker.h"

namespace anydnn::bench {
namespace {

std::vector<Route> routes(const Job& job) {
  const Plan plan(job.context, job.problem);
  Arguments arguments;
  std::vector<PreparedWeights> weights;
  for (size_t i = 0; i < job.operands.size(); ++i) {
    if (job.operands[i].access == Access::prepared) {
      while (weights.size() < job.weight_copies) weights.push_back(plan.prepare(job.arrays[i]));
    } else {
      arguments.tensors[i] = ConstTensor(job.arrays[i]);
    }
  }
  return {{plan.algorithm(), [plan, arguments, weights](size_t copy) mutable {
             if (!weights.empty()) arguments.prepared = &weights[copy];
             plan.run(arguments);
           }}};
}

}  // namespace
}  // namespace anydnn::bench

int main() {
  return anydnn::bench::serve({.version = std::string(anydnn::version()), .routes = anydnn::bench::routes});
}
