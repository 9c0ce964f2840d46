#include "ops/problem.h"

#include <algorithm>
#include <functional>

#include "core/errors.h"
#include "core/names.h"
#include "ops/all_rules.h"

namespace anydnn {
namespace {

void check_pass(const Problem& problem) {
  const std::vector<Pass> known = passes(problem.operation);
  if (std::ranges::find(known, problem.pass) != known.end()) return;
  std::string list;
  for (const Pass pass : known) list += fmt::format("{}{}", list.empty() ? "" : ", ", to_string(pass));
  reject("there is no such pass; this operation has {}.", list);
}

template <class Field>
void check_enum(std::string_view key, const Field& field, Presence presence) {
  if constexpr (requires { field.has_value(); }) {
    if (field) check_enum(key, *field, presence);
  }
  if constexpr (std::is_same_v<Field, DataType>) {
    if (field == DataType::i32) reject("{} is i32, but must be f32, f64, bf16 or f16.", key);
  }
  if constexpr (std::is_enum_v<Field>) {
    if (!is_named(field)) reject("{} is {}, which is not one of its values.", key, static_cast<int>(field));
  }
}

}  // namespace

Problem normalized(Problem problem) {
  blaming(problem, [&] {
    check_pass(problem);
    with_rules(problem.operation, [&](auto rules, auto& op) {
      rules.fields(op, [](auto... field) { check_enum(field...); });
      rules.normalize(op);
      if constexpr (requires { rules.check_pass(op, problem.pass); }) rules.check_pass(op, problem.pass);
    });
  });
  return problem;
}

std::string title(const Problem& problem) {
  const auto name = with_rules(problem.operation, [](auto rules, const auto&) { return rules.name; });
  return fmt::format("{} {}", name, to_string(problem.pass));
}

size_t hash(const Problem& problem) {
  size_t state = problem.operation.index() << 8 | static_cast<size_t>(problem.pass);
  const auto mix = [&]<class T>(T value) { state = (state ^ std::hash<T>()(value)) * 0x100000001b3; };
  with_rules(problem.operation, [&](auto rules, const auto& op) {
    rules.fields(op, [&]<class Field>(std::string_view, const Field& field, Presence) {
      if constexpr (std::is_same_v<Field, Dims>) {
        for (const int64_t value : field) mix(value);
      } else {
        mix(field);
      }
    });
  });
  return state;
}

std::vector<Pass> passes(const Operation& operation) {
  return with_rules(operation, [](auto rules, const auto& op) {
    std::span<const Pass> own = rules.passes;
    if constexpr (requires { rules.passes_of(op); }) own = rules.passes_of(op);
    return std::vector(own.begin(), own.end());
  });
}

void check_values(const Problem& problem, std::span<const Tensor> tensors) {
  with_rules(problem.operation, [&](auto rules, const auto& op) {
    if constexpr (requires { rules.check_values(op, problem.pass, tensors); })
      rules.check_values(op, problem.pass, tensors);
  });
}

std::vector<Operand> operands(const Problem& problem) {
  const Problem normal = normalized(problem);
  return with_rules(normal.operation,
                    [&](auto rules, const auto& op) { return rules.operands(op, normal.pass); });
}

double flops(const Problem& problem) {
  const Problem normal = normalized(problem);
  return with_rules(normal.operation,
                    [&](auto rules, const auto& op) { return rules.flops(op, normal.pass); });
}

}  // namespace anydnn
