#include "check/judge.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "check/values.h"
#include "reference/norm.h"

namespace anydnn::check {
namespace {

using reference::Evaluation;
using reference::Values;

constexpr double infinity = std::numeric_limits<double>::infinity();

bool is_sum_of_products(const Problem& problem) {
  return std::holds_alternative<Conv>(problem.operation) || std::holds_alternative<Matmul>(problem.operation);
}

// Coprime to the number of outputs, so that the sample visits every channel, row and column alike.
int64_t sample_step(const Problem& problem, const Values& output, double most_flops) {
  if (!is_sum_of_products(problem) || output.data.empty()) return 1;
  constexpr int64_t fewest_samples = 256;
  const int64_t longest = std::max<int64_t>(1, std::ssize(output.data) / fewest_samples);
  auto step =
      static_cast<int64_t>(std::clamp(flops(problem) / most_flops, 1.0, static_cast<double>(longest)));
  while (std::gcd(step, std::ssize(output.data)) != 1) ++step;
  return step;
}

double norm_of_finite(const Values& values, int64_t step) {
  double squares = 0;
  for (int64_t i = 0; i < std::ssize(values.data); i += step) {
    if (std::isfinite(values[i])) squares += values[i] * values[i];
  }
  return std::sqrt(squares);
}

// A few outputs can all be small by chance, and any number can be if the data make their terms cancel.
// The promise then is relative to the same operation on absolute values.
double norm_without_cancellation(const Problem& problem, Evaluation inputs, size_t output) {
  const std::vector<Operand> described = operands(problem);
  for (size_t i = 0; i < described.size(); ++i) {
    if (described[i].dtype == DataType::i32 || described[i].name == "grid") continue;
    for (double& value : inputs.operands[i].data) value = std::abs(value);
  }
  inputs.scalars.alpha = std::abs(inputs.scalars.alpha);
  inputs.scalars.beta = std::abs(inputs.scalars.beta);
  inputs.scalars.z_scale = std::abs(inputs.scalars.z_scale);
  evaluate(problem, inputs);
  return norm_of_finite(inputs.operands[output], inputs.sample_step);
}

// The L2 norm of term(i) over the elements of `values`.
double norm_of(const Values& values, const auto& term) {
  Values terms = values;
  for (int64_t i = 0; i < std::ssize(terms.data); ++i) terms[i] = term(i);
  return norm_of_finite(terms, 1);
}

// Normalization and softmax subtract averages, so an output can be far smaller than its terms: with two
// values in a channel, dx is next to zero. Errors are relative to the size of the terms.
double size_of_terms(const Norm& norm, Pass pass, std::string_view output, Evaluation& inputs) {
  reference::Named named({norm, pass}, inputs);
  const reference::NormIndices indices(norm, named["lengths"]);
  const Values &x = named["x"], &dy = named["dy"], &scale = named["scale"], &inv_std = named["saved_inv_std"];
  const double alpha = std::abs(inputs.scalars.alpha);
  if (output == "dx") {
    return alpha * norm_of(dy, [&](int64_t i) {
             return scale[indices.parameter(i)] * inv_std.value_or(indices.statistic(i), 0) * dy[i];
           });
  }
  if (dy.present()) return norm_of_finite(dy, 1);
  if (output == "y") return alpha * norm_of(x, [&](int64_t i) { return scale[indices.parameter(i)]; });
  const auto share = static_cast<double>(named[output].data.size()) / static_cast<double>(x.data.size());
  return output.ends_with("mean") && !x.data.empty() ? norm_of_finite(x, 1) * std::sqrt(share) : 0;
}

double size_of_terms(const Softmax& softmax, Pass pass, std::string_view /*output*/, Evaluation& inputs) {
  auto [y, dy] = inputs.first<2>();  // forward, these are x and y
  const double alpha = std::abs(inputs.scalars.alpha);
  if (pass == Pass::forward) return softmax.log ? alpha * std::sqrt(static_cast<double>(y.data.size())) : 0;
  return alpha * norm_of(y, [&](int64_t i) { return (softmax.log ? 1 : y[i]) * dy[i]; });
}

// The slopes of swish, GELU and hard swish pass through zero.
double size_of_terms(const Activation& /*activation*/, Pass pass, std::string_view /*output*/,
                     Evaluation& inputs) {
  return pass == Pass::forward ? 0 : std::abs(inputs.scalars.alpha) * norm_of_finite(inputs.operands[2], 1);
}

// Each frame adds to the loss, and has a gradient that is a difference of probabilities.
double size_of_terms(const Ctc& /*ctc*/, Pass /*pass*/, std::string_view /*output*/, Evaluation& inputs) {
  return std::sqrt(std::accumulate(inputs.operands[3].data.begin(), inputs.operands[3].data.end(), 0.0));
}

double size_of_terms(const GridSample& sample, Pass /*pass*/, std::string_view output, Evaluation& inputs) {
  const auto pixels = static_cast<double>(std::max(sample.x[2], sample.x[3]));
  return output == "dgrid"
             ? std::abs(inputs.scalars.alpha) * norm_of_finite(inputs.operands[2], 1) * pixels / 2
             : 0;
}

double size_of_terms(const auto& /*op*/, Pass /*pass*/, std::string_view /*output*/, Evaluation& /*inputs*/) {
  return 0;
}

// Less what one rounding to the tensor's type explains.
double distance(const Values& expected, const Values& actual, DataType dtype, int64_t step) {
  if (actual.dims != expected.dims) return infinity;
  double squares = 0;
  for (int64_t i = 0; i < std::ssize(expected.data); i += step) {
    if (expected[i] == actual[i] || (std::isnan(expected[i]) && std::isnan(actual[i]))) continue;
    const double slack = storage_error(actual[i], dtype);
    if (slack > 0 && rounded(expected[i], dtype) == actual[i]) continue;  // an overflow, too
    const double off = std::abs(actual[i] - expected[i]) - slack;
    squares += off < 0 ? 0 : off * off;
  }
  return std::isnan(squares) ? infinity : std::sqrt(squares);
}

}  // namespace

Judge::Judge(const Problem& problem, Evaluation inputs, double most_flops)
    : operands_(operands(problem)), expected_(std::move(inputs)), scales_(operands_.size()) {
  constexpr size_t few_outputs = 32;
  expected_.sample_step = sample_step(problem, expected_.operands.back(), most_flops);
  const auto first_output =
      static_cast<size_t>(std::ranges::find_if(operands_, &Operand::is_output) - operands_.begin());
  const size_t result =
      std::holds_alternative<Reduce>(problem.operation) || std::holds_alternative<Dropout>(problem.operation)
          ? first_output
          : operands_.size() - 1;
  if (!std::holds_alternative<Norm>(problem.operation) && !std::holds_alternative<Ctc>(problem.operation) &&
      expected_.operands[result].data.size() < few_outputs) {
    scales_[result] = norm_without_cancellation(problem, expected_, result);
  }
  evaluate(problem, expected_);
  for (size_t i = 0; i < operands_.size(); ++i) {
    if (!operands_[i].is_output()) continue;
    const double terms = std::visit(
        [&](const auto& op) { return size_of_terms(op, problem.pass, operands_[i].name, expected_); },
        problem.operation);
    scales_[i] = std::max({scales_[i], terms, norm_of_finite(expected_.operands[i], expected_.sample_step)});
  }
}

Verdict Judge::operator()(std::span<const Values> outputs, bool only_given) const {
  const auto is_narrow = [](const Operand& operand) {
    return operand.dtype != DataType::f64 && operand.dtype != DataType::i32;
  };
  Verdict verdict{.operand = {}, .bound = std::ranges::any_of(operands_, is_narrow) ? 1e-5 : 1e-13};
  const int64_t step = expected_.sample_step;
  for (size_t i = 0; i < operands_.size(); ++i) {
    const Values& expected = expected_.operands[i];
    if (!operands_[i].is_output() || !expected.present() || (only_given && !outputs[i].present())) continue;
    const double off = distance(expected, outputs[i], operands_[i].dtype, step);
    const double error = off == 0 ? 0 : operands_[i].dtype == DataType::i32 ? infinity : off / scales_[i];
    verdict.compared += (std::ssize(expected.data) + step - 1) / step;
    if (verdict.operand.empty() || error > verdict.error) {
      verdict.operand = operands_[i].name;
      verdict.error = error;
    }
  }
  return verdict;
}

}  // namespace anydnn::check
