#include "reference/activation.h"

#include <cmath>
#include <numbers>

#include "reference/reference.h"

namespace anydnn::reference {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double normal_distribution(double x) { return std::erfc(-x / std::numbers::sqrt2) / 2; }

}  // namespace

double Function::operator()(double x) const {
  const double c = coefficient.value_or(0);
  switch (kind) {
    case ActivationKind::identity:
      break;
    case ActivationKind::relu:
      return x < 0 ? 0 : x;
    case ActivationKind::sigmoid:
      return sigmoid(x);
    case ActivationKind::tanh:
      return std::tanh(x);
    case ActivationKind::clipped_relu:
      return x < 0 ? 0 : x > c ? c : x;
    case ActivationKind::elu:
      return x < 0 ? c * std::expm1(x) : x;
    case ActivationKind::swish:
      return x * sigmoid(c * x);
    case ActivationKind::leaky_relu:
      return x < 0 ? c * x : x;
    case ActivationKind::gelu:
      return x * normal_distribution(x);
    case ActivationKind::hard_swish:
      return x <= -3 ? 0 : x >= 3 ? x : x * (x + 3) / 6;
  }
  return x;
}

double Function::gradient(double x, double y, double dy) const {
  const double c = coefficient.value_or(0);
  switch (kind) {
    case ActivationKind::identity:
      break;
    case ActivationKind::relu:
      return x <= 0 ? 0 : dy;
    case ActivationKind::sigmoid:
      return dy * y * (1 - y);
    case ActivationKind::tanh:
      return dy * (1 - y * y);
    case ActivationKind::clipped_relu:
      return x <= 0 || x >= c ? 0 : dy;
    case ActivationKind::elu:
      return y > 0 ? dy : dy * (y + c);
    case ActivationKind::swish:
      return dy * (sigmoid(c * x) + c * x * sigmoid(c * x) * sigmoid(-c * x));
    case ActivationKind::leaky_relu:
      return x <= 0 ? c * dy : dy;
    case ActivationKind::gelu:
      return dy * (normal_distribution(x) + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi));
    case ActivationKind::hard_swish:
      return x <= -3 ? 0 : x < 3 ? dy * (2 * x + 3) / 6 : dy;
  }
  return dy;
}

void evaluate(const Activation& activation, Pass pass, Evaluation& evaluation) {
  const Function function{activation.kind, activation.coefficient};
  Values& output = evaluation.operands.back();
  for (int64_t i = 0; i < std::ssize(output.data); ++i) {
    const auto given = [&](size_t operand) { return evaluation.operands[operand].value_or(i, 0); };
    evaluation.blend(
        pass == Pass::forward ? function(given(0)) : function.gradient(given(0), given(1), given(2)),
        output[i]);
  }
}

}  // namespace anydnn::reference
