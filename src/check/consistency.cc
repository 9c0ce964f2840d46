#include "check/consistency.h"

#include <algorithm>
#include <cmath>

#include "check/values.h"
#include "reference/channels.h"

namespace anydnn::check {
namespace {

using reference::Evaluation;
using reference::Values;

Values rounded_values(Values values, DataType dtype) {
  for (double& value : values.data) value = rounded(value, dtype);
  return values;
}

void make_positive(Values& variances, DataType dtype) {
  for (double& variance : variances.data) {
    if (variance <= 0) variance = rounded(0.5 - variance, dtype);
  }
}

// Where the input of ReLU is within rounding of zero, either side is right. With no gradient there, both
// give the same answer.
void silence_near_kink(const Norm& norm, Evaluation& inputs) {
  constexpr double margin = 1e-5;
  auto [x, y, dy, scale, bias, mean, inv_std] = inputs.first<7>();
  const reference::ChannelShape shape(norm.x);
  for (int64_t c = 0; c < shape.channels; ++c) {
    shape.for_channel(c, [&](int64_t i) {
      const double t = scale[c] * (x[i] - mean[c]) * inv_std[c] + bias[c];
      if (std::abs(t) < margin * std::abs(bias[c])) dy[i] = 0;
    });
  }
}

void take_from_forward(const Norm& norm, Evaluation& inputs) {
  auto [x, y, dy, scale, bias, mean, inv_std] = inputs.first<7>();
  // The random values that y holds serve as z.
  Evaluation forward{.operands = {x, y, scale, bias, x, {}, {}, mean, inv_std}};
  evaluate(norm, Pass::forward, forward);
  if (y.present()) y = rounded_values(forward.operands[4], norm.dtype);
  mean = rounded_values(forward.operands[7], norm.dtype);
  inv_std = rounded_values(forward.operands[8], norm.dtype);
  if (norm.ops == NormOps::norm_activation) silence_near_kink(norm, inputs);
}

void take_from_forward(const Softmax& softmax, Evaluation& inputs) {
  Values& y = inputs.operands[0];
  Evaluation forward{.operands = {y, y}};
  evaluate(softmax, Pass::forward, forward);
  y = rounded_values(forward.operands[1], softmax.dtype);
}

}  // namespace

void make_consistent(const Problem& problem, Evaluation& inputs) {
  if (const auto* norm = std::get_if<Norm>(&problem.operation)) {
    const std::vector<Operand> described = operands(problem);
    for (size_t i = 0; i < described.size(); ++i) {
      if (described[i].name.ends_with("variance")) make_positive(inputs.operands[i], norm->dtype);
    }
    if (problem.pass == Pass::backward) take_from_forward(*norm, inputs);
  }
  if (const auto* softmax = std::get_if<Softmax>(&problem.operation)) {
    if (problem.pass == Pass::backward) take_from_forward(*softmax, inputs);
  }
}

}  // namespace anydnn::check
