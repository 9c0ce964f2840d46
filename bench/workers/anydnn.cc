// Our side of the comparison: the planner's default choice, through the public API.
// Usage: bench_anydnn [cpu|cuda]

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

int main(int argc, char** argv) {
  using namespace anydnn;
  const Device device = argc > 1 && argv[1] == to_string(Device::cuda) ? Device::cuda : Device::cpu;
  return bench::serve({.version = std::string(version()), .routes = bench::routes}, device);
}
