// Prints random problems with their operands before and after the reference has run, one JSON object a line,
// for tests/reference_test.py. Usage: reference_dump PROBLEMS_PER_PASS

#include <string>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "support/problems.h"

namespace anydnn::test {
namespace {

nlohmann::json as_json(const Problem& problem, const reference::Evaluation& evaluation, bool outputs_only) {
  const std::vector<Operand> all = operands(problem);
  nlohmann::json tensors = nlohmann::json::object();
  for (size_t i = 0; i < all.size(); ++i) {
    const reference::Values& values = evaluation.operands[i];
    if (!values.present() || (outputs_only && !all[i].is_output())) continue;
    tensors[all[i].name] = {{"dims", std::vector(values.dims.begin(), values.dims.end())},
                            {"data", values.data}};
  }
  return tensors;
}

void dump(Problem problem, uint64_t seed) {
  // In f64, the saved statistics among a backward pass's inputs are not rounded.
  std::visit([](auto& op) { op.dtype = DataType::f64; }, problem.operation);
  problem = parse_problem(to_string(problem));
  reference::Evaluation evaluation = check::make_inputs(problem, {.seed = seed});
  nlohmann::json line{{"problem", to_string(problem)}, {"before", as_json(problem, evaluation, false)}};
  reference::evaluate(problem, evaluation);
  line["after"] = as_json(problem, evaluation, true);
  fmt::print("{}\n", line.dump());
}

}  // namespace
}  // namespace anydnn::test

int main(int argc, char** argv) {
  using namespace anydnn::test;
  if (argc != 2) {
    fmt::print(stderr, "usage: reference_dump PROBLEMS_PER_PASS\n");
    return 2;
  }
  for (const Kind& kind : all_kinds()) {
    for (uint64_t seed = first_seed(); seed < first_seed() + std::stoull(argv[1]); ++seed) {
      Random random(seed);
      dump(kind.draw(random), seed);
    }
  }
}
