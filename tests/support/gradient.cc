#include "support/gradient.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>

#include "check/inputs.h"

namespace anydnn::test {
namespace {

using reference::Values;

struct Step {
  Problem problem;
  std::vector<Operand> described;
  reference::Evaluation evaluation;

  Step(std::string_view operation, Pass pass, uint64_t seed)
      : problem{parse_problem(operation, "dtype=f64").operation, pass},
        described(operands(problem)),
        evaluation(check::make_inputs(problem, {.seed = seed})) {}

  Values* find(std::string_view name) {
    const auto index =
        static_cast<size_t>(std::ranges::find(described, name, &Operand::name) - described.begin());
    return index < described.size() && evaluation.operands[index].present() ? &evaluation.operands[index]
                                                                            : nullptr;
  }

  void evaluate() { reference::evaluate(problem, evaluation); }
};

}  // namespace

testing::AssertionResult matches_finite_differences(std::string_view operation) {
  Step forward(operation, Pass::forward, 1), backward(operation, Pass::backward, 2);
  forward.evaluate();
  for (const Operand& operand : backward.described) {
    const Values* known = forward.find(operand.name);
    if (Values* wanted = backward.find(operand.name); known != nullptr && wanted != nullptr) *wanted = *known;
  }
  backward.evaluate();

  // The loss whose gradient with respect to y is dy.
  const auto loss_with = [&](double& input, double value) {
    input = value;
    forward.evaluate();
    const std::vector<double>& y = forward.find("y")->data;
    return std::inner_product(y.begin(), y.end(), backward.find("dy")->data.begin(), 0.0);
  };
  constexpr double step = 1e-6, tolerance = 1e-6;
  int64_t compared = 0;
  for (const Operand& operand : forward.described) {
    Values* input = forward.find(operand.name);
    if (operand.is_output() || operand.dtype == DataType::i32 || input == nullptr) continue;
    const Values& gradient = *backward.find("d" + std::string(operand.name));
    for (int64_t i = 0; i < std::ssize(input->data); ++i, ++compared) {
      double& element = (*input)[i];
      const double original = element;
      const double slope =
          (loss_with(element, original + step) - loss_with(element, original - step)) / (2 * step);
      element = original;
      if (std::abs(slope - gradient[i]) <= tolerance) continue;
      return testing::AssertionFailure()
             << "element " << i << " of d" << operand.name << " is " << gradient[i] << ", but the slope is "
             << slope << ", in " << operation;
    }
  }
  return compared > 0 ? testing::AssertionSuccess() : testing::AssertionFailure() << "nothing to compare";
}

}  // namespace anydnn::test
