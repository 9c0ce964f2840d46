#include "support/tester.h"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#include <fmt/core.h>

#include "check/judge.h"
#include "check/values.h"
#include "support/fault_note.h"

namespace anydnn::test {
namespace {

Dims strides_for(const Operand& operand, Strides kind, Random& random) {
  if (kind == Strides::arbitrary) return random_strides(operand.dims, operand.layout, random);
  return dense_strides(operand.dims,
                       kind == Strides::mixed ? random.pick({Layout::nchw, Layout::nhwc}) : operand.layout);
}

size_t find_operand(std::span<const Operand> all, std::string_view name) {
  const auto found = std::ranges::find(all, name, &Operand::name);
  if (found == all.end()) throw std::invalid_argument(fmt::format("the problem has no operand '{}'", name));
  return static_cast<size_t>(found - all.begin());
}

// The input that operand `index` overwrites in this trial, if any. Where several outputs may, the seed picks.
std::optional<size_t> replaced_by(size_t index, std::span<const Operand> all, const Trial& trial) {
  const std::string_view input = all[index].may_replace;
  if (!trial.in_place || input.empty()) return {};
  std::vector<size_t> rivals;
  for (size_t i = 0; i < all.size(); ++i) {
    if (all[i].may_replace == input && !all[i].dims.empty()) rivals.push_back(i);
  }
  if (rivals.empty() || rivals[trial.recipe.seed % rivals.size()] != index) return {};
  return find_operand(all, input);
}

// An output that works in place starts out as its input, which matters when beta is not 0.
reference::Evaluation as_the_call_sees(reference::Evaluation inputs, const Problem& problem,
                                       const Trial& trial) {
  const std::vector<Operand> all = operands(problem);
  for (size_t i = 0; i < all.size(); ++i) {
    if (const auto input = replaced_by(i, all, trial)) inputs.operands[i] = inputs.operands[*input];
  }
  return inputs;
}

}  // namespace

GuardedCall::GuardedCall(const Plan& plan, const reference::Evaluation& inputs, const Trial& trial,
                         Flush flush)
    : plan_(plan),
      workspace_(plan.workspace_size(), flush),
      tensors_(inputs.operands.size()),
      written_(tensors_.size()),
      mirrors_(tensors_.size()),
      arguments_{.scalars = inputs.scalars} {
  const std::span<const Operand> all = plan.operands();
  const bool on_gpu = plan.context().device() != Device::cpu;
  if (on_gpu) workspace_mirror_.emplace(plan.context(), workspace_.pages());
  Random random(trial.recipe.seed);
  for (size_t i = 0; i < all.size(); ++i) {
    if (!inputs.operands[i].present()) continue;
    const size_t owner = replaced_by(i, all, trial).value_or(i);
    if (owner == i) {
      tensors_[i].emplace(all[i].dtype, all[i].dims, strides_for(all[i], trial.strides, random), flush);
      check::write_values(inputs.operands[i], tensors_[i]->view());
      if (on_gpu) mirrors_[i].emplace(plan.context(), tensors_[i]->buffer().pages());
    }
    written_[owner] = all[i].is_output();
    on_host_.tensors[i] = tensors_[owner]->view();
    arguments_.tensors[i] = on_gpu ? mirrors_[owner]->of(on_host_.tensors[i]) : on_host_.tensors[i];
  }
  for (size_t i = 0; i < all.size(); ++i) {
    if (tensors_[i] && !written_[i]) tensors_[i]->buffer().make_read_only();
    if (all[i].access != Access::prepared) continue;
    prepared_ = plan.prepare(std::exchange(arguments_.tensors[i], {}));
    arguments_.prepared = &prepared_;
    tensors_[i].reset();  // the call must do without the original
    mirrors_[i].reset();
  }
}

void GuardedCall::run() const {
  if (!workspace_mirror_) return plan_.run(arguments_, workspace_.bytes());
  plan_.run(arguments_, workspace_mirror_->of(workspace_.bytes()));
  workspace_mirror_->fetch();
  for (size_t i = 0; i < mirrors_.size(); ++i) {
    if (written_[i]) mirrors_[i]->fetch();
  }
}

Outputs GuardedCall::outputs() const {
  Outputs values(tensors_.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const ConstTensor& tensor = on_host_.tensors[i];
    if (plan_.operands()[i].is_output() && tensor.present()) values[i] = check::read_values(tensor);
  }
  return values;
}

std::string_view GuardedCall::overrun() const {
  for (size_t i = 0; i < tensors_.size(); ++i) {
    if (tensors_[i] && !tensors_[i]->gaps_are_untouched()) return plan_.operands()[i].name;
    if (mirrors_[i] && !written_[i] && mirrors_[i]->differs()) return "the outputs";
  }
  return workspace_.slack_is_untouched() ? "" : "the workspace";
}

Tester::Tester(const Problem& problem, const Trial& trial)
    : problem_(Plan(Context(), as_tested(problem)).problem()),
      trial_(trial),
      inputs_(check::make_inputs(problem_, trial.recipe)) {}

size_t Tester::index_of(std::string_view operand) const { return find_operand(operands(problem_), operand); }

std::vector<Variant> Tester::variants() const {
  std::vector<Variant> all;
  for (const std::string& simd : tested_targets()) {
    const Plan usual = plan({simd, trial_.options.algorithm}, {});
    for (const Candidate& candidate : usual.candidates()) {
      const bool wanted = trial_.options.algorithm.empty() || candidate.name == usual.algorithm();
      if (wanted && candidate.declined.empty()) all.push_back({simd, candidate.name});
    }
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    break;  // the best target stands for all, since the portable one is slow enough without a sanitizer
#endif
  }
  return all;
}

Plan Tester::plan(const Variant& variant, const ContextOptions& context) const {
  PlanOptions options = trial_.options;
  options.algorithm = variant.algorithm;
  return {tested_context(variant.simd, context), problem_, options};
}

Outputs Tester::expected() const {
  reference::Evaluation evaluation = as_the_call_sees(inputs_, problem_, trial_);
  reference::evaluate(problem_, evaluation);
  const std::vector<Operand> all = operands(problem_);
  for (size_t i = 0; i < all.size(); ++i) {
    if (!all[i].is_output()) evaluation.operands[i] = {};
  }
  return evaluation.operands;
}

Outputs Tester::run(const Variant& variant, Flush flush) const {
  const FaultNote note(describe(variant));
  const GuardedCall call(plan(variant, {.threads = trial_.threads}), inputs_, trial_, flush);
  call.run();
  if (const std::string_view victim = call.overrun(); !victim.empty()) {
    ADD_FAILURE() << "a write outside " << victim << " in " << describe(variant);
  }
  return call.outputs();
}

testing::AssertionResult Tester::matches_reference() const { return judge(variants()); }
testing::AssertionResult Tester::matches_reference(const Variant& variant) const { return judge({variant}); }

testing::AssertionResult Tester::judge(const std::vector<Variant>& variants) const {
  const check::Judge reference(problem_, as_the_call_sees(inputs_, problem_, trial_));
  std::string failures;
  for (const Variant& variant : variants) {
    for (const Flush flush : {Flush::back, Flush::front}) {
      const check::Verdict verdict = reference(run(variant, flush));
      if (verdict.passed()) continue;
      failures += fmt::format("\n{} is off by {:.3g} where {:.3g} is allowed, in {}", verdict.operand,
                              verdict.error, verdict.bound, describe(variant));
      break;
    }
  }
  return failures.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << failures;
}

std::string Tester::describe(const Variant& variant) const {
  constexpr std::array strides = {"dense", "mixed", "arbitrary"}, data = {"normal", "relu", "integers"};
  const check::Recipe& recipe = trial_.recipe;
  const size_t limit = trial_.options.workspace_limit;
  return fmt::format(
      "{} with {} strides, alpha {}, beta {}{}{}\n"
      "  replay, but for those: anydnn check '{}' {} --algorithm {} --seed {} --data {} "
      "--workspace-limit {} --math {}",
      variant.algorithm, strides.at(static_cast<size_t>(trial_.strides)), recipe.scalars.alpha,
      recipe.scalars.beta, recipe.optional_operands ? "" : ", no optional operands",
      trial_.in_place ? ", in place" : "", to_string(problem_),
      variant.simd.empty() ? "--device cuda" : "--simd " + variant.simd, variant.algorithm, recipe.seed,
      data.at(static_cast<size_t>(recipe.data)), limit == no_workspace_limit ? "none" : std::to_string(limit),
      to_string(trial_.options.math));
}

testing::AssertionResult same_bits(const Outputs& a, const Outputs& b) {
  if (!std::ranges::equal(a, b, {}, &reference::Values::dims, &reference::Values::dims)) {
    return testing::AssertionFailure() << "the dimensions differ";
  }
  const auto bits = [](double value) { return std::bit_cast<uint64_t>(value); };
  for (size_t i = 0; i < a.size(); ++i) {
    const auto [in_a, in_b] = std::ranges::mismatch(a[i].data, b[i].data, {}, bits, bits);
    if (in_a == a[i].data.end()) continue;
    return testing::AssertionFailure()
           << fmt::format("element {} of operand {} is {} in one and {} in the other",
                          in_a - a[i].data.begin(), i, *in_a, *in_b);
  }
  return testing::AssertionSuccess();
}

}  // namespace anydnn::test
