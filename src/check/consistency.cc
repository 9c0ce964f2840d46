#include "check/consistency.h"

#include <algorithm>
#include <cmath>

#include "check/values.h"

namespace anydnn::check {
namespace {

using reference::Evaluation;
using reference::Named;
using reference::Values;

// A whole number below `count`, made from the digits of a random one.
double below(int64_t count, double random) { return std::fmod(std::abs(random), static_cast<double>(count)); }

// Half of them are the longest.
void make_lengths(Values& lengths, int64_t longest) {
  for (double& length : lengths.data)
    length = length < 0 ? static_cast<double>(longest) : below(longest + 1, length);
}

void make_positive(Values& values) {
  for (double& value : values.data) value = value > 0 ? value : 0.5 - value;
}

// The outputs of a forward pass on those of the inputs that it takes.
struct Forward {
  Forward(const Problem& problem, Named& inputs) {
    for (const Operand& operand : operands(problem)) {
      Values& values =
          evaluation.operands.emplace_back(operand.is_output() ? Values() : inputs[operand.name]);
      if (operand.name == "z" && !operand.dims.empty() && !values.present())
        values = inputs["dy"];  // as good as any
      if (!values.present() && !operand.dims.empty())
        values = {operand.dims, std::vector<double>(static_cast<size_t>(operand.dims.elements()))};
    }
    evaluate(problem, evaluation);
  }

  Evaluation evaluation;
};

void replace(Values& values, const Values& better) {
  if (values.present()) values.data = better.data;
}

// Within rounding of a kink, either side is right. Such places get no gradient, or a z that moves them away.
void avoid_kinks(const Norm& norm, const Problem& forward, Named& inputs) {
  constexpr double margin = 1e-4;
  Norm linear = norm;
  linear.activation = ActivationKind::identity;
  linear.coefficient = {};
  linear.mask = false;
  const Problem problem{linear, forward.pass};
  Forward before(problem, inputs);
  const Values& t = Named(problem, before.evaluation)["y"];
  Values &dy = inputs["dy"], &z = inputs["z"];
  for (int64_t i = 0; i < std::ssize(t.data); ++i) {
    for (const double kink : {0.0, -3.0, 3.0, norm.coefficient.value_or(0)}) {
      if (std::abs(t[i] - kink) < margin) dy.present() ? dy[i] = 0 : z[i] += 0.25;
    }
  }
}

void make_consistent(const Norm& norm, Pass pass, Named& inputs) {
  if (norm.ragged) make_lengths(inputs["lengths"], norm.x[2]);
  make_positive(inputs["running_variance"]);
  if (pass != Pass::merge) make_positive(inputs["variance"]);
  if (pass == Pass::merge) {
    Values& moments = inputs["moments"];
    for (int64_t i = 0; i < std::ssize(moments.data); ++i) {
      const int64_t field = i / norm.x[1] % 3;
      if (field != 1) moments[i] = field == 0 ? std::floor(8 * std::abs(moments[i])) : std::abs(moments[i]);
    }
    return;
  }
  const Problem forward{norm, inputs["variance"].present() ? Pass::inference : Pass::forward};
  if (!inputs["dy"].present()) {
    if (inputs["mask"].present()) avoid_kinks(norm, forward, inputs);
    return;
  }
  if (norm.ops != NormOps::norm) avoid_kinks(norm, forward, inputs);
  Forward done(forward, inputs);
  Named results(forward, done.evaluation);
  for (const std::string_view name : {"y", "mask", "saved_mean", "saved_inv_std"})
    replace(inputs[name], results[name]);
  if (pass != Pass::backward_data) return;

  // As if this part were the whole batch.
  for (const Pass part : {Pass::backward_parameters, Pass::statistics}) {
    Forward sums({norm, part}, inputs);
    Named found({norm, part}, sums.evaluation);
    if (part == Pass::statistics)
      std::copy_n(found["moments"].data.begin(), norm.x[1], inputs["count"].data.begin());
    for (const std::string_view name : {"dscale", "dbias"}) {
      if (found[name].present()) replace(inputs[name], found[name]);
    }
  }
}

// For an operation whose backward pass reads y.
void take_y_from_forward(const auto& op, Named& inputs) {
  Values& y = inputs["y"];
  Evaluation forward{.operands = {inputs["x"].present() ? inputs["x"] : y, y}};
  if (y.present()) evaluate(op, Pass::forward, forward);
  replace(y, forward.operands[1]);
}

void make_consistent(const Activation& activation, Pass pass, Named& inputs) {
  if (pass == Pass::backward) take_y_from_forward(activation, inputs);
}

void make_consistent(const Softmax& softmax, Pass pass, Named& inputs) {
  if (pass == Pass::backward) take_y_from_forward(softmax, inputs);
}

void make_consistent(const Dropout& dropout, Pass pass, Named& inputs) {
  if (pass == Pass::backward) replace(inputs["mask"], Forward({dropout}, inputs).evaluation.operands[2]);
}

void make_consistent(const Ctc& ctc, Pass /*pass*/, Named& inputs) {
  make_lengths(inputs["lengths"], ctc.x[0]);
  make_lengths(inputs["label_lengths"], ctc.x[2] > 1 ? ctc.labels : 0);
  for (double& label : inputs["labels"].data) {
    label = below(std::max<int64_t>(1, ctc.x[2] - 1), label);
    if (label >= static_cast<double>(ctc.blank)) ++label;
  }
  if (ctc.probabilities) make_positive(inputs["x"]);
}

// Factors near 1, so that their product stays in range.
void make_consistent(const Reduce& reduce, Pass /*pass*/, Named& inputs) {
  if (reduce.kind != ReduceKind::product && reduce.kind != ReduceKind::product_of_nonzeros) return;
  const double spread = static_cast<double>(reduce.y.elements()) / static_cast<double>(reduce.x.elements());
  for (double& x : inputs["x"].data)
    x = x == 0 ? 0 : std::copysign(std::exp((std::abs(x) - 0.8) * std::sqrt(spread) / 4), x);
}

void make_consistent(const auto& /*op*/, Pass /*pass*/, Named& /*inputs*/) {}

}  // namespace

void make_consistent(const Problem& problem, Evaluation& inputs) {
  Named named(problem, inputs);
  const std::vector<Operand> described = operands(problem);
  if (std::holds_alternative<Conv>(problem.operation)) return;
  std::visit([&](const auto& op) { make_consistent(op, problem.pass, named); }, problem.operation);
  for (size_t i = 0; i < described.size(); ++i) {
    for (double& value : inputs.operands[i].data) value = rounded(value, described[i].dtype);
  }
}

}  // namespace anydnn::check
