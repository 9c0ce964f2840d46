#include "planner/choice.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.h"
#include "core/names.h"
#include "core/text.h"
#include "ops/problem.h"

namespace anydnn {
namespace {

Candidate as_candidate(const Offer& offer, size_t workspace_limit) {
  Candidate candidate{
      .name = std::string(offer.name),
      .declined = offer.declined,
      .detail = offer.detail,
      .estimated_seconds = offer.seconds,
      .workspace_size = offer.workspace_bytes ? offer.workspace_bytes + workspace_alignment : 0};
  if (candidate.declined.empty() && candidate.workspace_size > workspace_limit) {
    candidate.declined = fmt::format("needs {} of workspace, but the limit is {}",
                                     format_bytes(candidate.workspace_size), format_bytes(workspace_limit));
  }
  return candidate;
}

// Moves the timed candidates to the front, in the ranking's order. Returns whether there were any.
bool follow(const Ranking& ranking, std::vector<Candidate>& candidates) {
  auto untimed = candidates.begin();
  for (const auto& [algorithm, seconds] : ranking.measurements) {
    const auto found = std::ranges::find(untimed, candidates.end(), algorithm, &Candidate::name);
    if (found == candidates.end() || !found->declined.empty()) continue;
    found->measured_seconds = seconds;
    std::rotate(untimed++, found, found + 1);
  }
  return untimed != candidates.begin();
}

std::string spell_limit(size_t bytes) { return bytes == no_workspace_limit ? "none" : format_bytes(bytes); }

std::string describe_times(const Choice& choice) {
  if (!choice.ranking) return fmt::format("times are estimates for {}", choice.estimated_on);
  const Request& timed = choice.ranking->request;
  std::string text = "the ranking is tuned, and times were measured";
  if (timed.workspace_limit != choice.request.workspace_limit)
    text += " with workspace limit " + spell_limit(timed.workspace_limit);
  if (timed.problem != choice.request.problem) text += " on " + to_string(timed.problem);
  return text;
}

std::string describe_time(const Choice& choice, const Candidate& candidate) {
  if (!choice.ranking) return format_seconds(candidate.estimated_seconds);
  return candidate.measured_seconds > 0 ? format_seconds(candidate.measured_seconds) : "not timed";
}

const Candidate& pick(const std::vector<Candidate>& ranked, const std::string& wanted) {
  const auto found = wanted.empty() ? ranked.begin() : std::ranges::find(ranked, wanted, &Candidate::name);
  if (found == ranked.end()) {
    std::vector<std::string_view> known;
    known.reserve(ranked.size());
    for (const Candidate& candidate : ranked) known.push_back(candidate.name);
    reject("there is no algorithm '{}'; the candidates are {}.", printable(wanted), fmt::join(known, ", "));
  }
  if (!found->declined.empty())
    fail(ErrorCode::not_supported, "{} declined: {}.", found->name, found->declined);
  return *found;
}

}  // namespace

Choice choose(const Question& question) {
  Choice choice;
  choice.request = question.request;
  choice.request.problem = normalized(question.request.problem);
  choice.estimated_on = question.backend->estimated_on();
  const Request& request = choice.request;
  choice.operands = operands(request.problem);
  choice.flops = flops(request.problem);

  blaming(request.problem, [&] {
    if (!is_named(request.math))
      reject("math is {}, which is not one of its values.", static_cast<int>(request.math));
    std::vector<Offer> offers = question.backend->offers(request);
    for (const Offer& offer : offers)
      choice.candidates.push_back(as_candidate(offer, request.workspace_limit));
    std::ranges::stable_sort(choice.candidates, {}, [](const Candidate& candidate) {
      return std::pair(!candidate.declined.empty(),
                       candidate.declined.empty() ? candidate.estimated_seconds : 0);
    });
    choice.candidates.front().is_default = true;
    if (question.ranking && follow(*question.ranking, choice.candidates)) choice.ranking = question.ranking;
    choice.chosen = pick(choice.candidates, question.algorithm);
    choice.offer = std::move(*std::ranges::find(offers, choice.chosen.name, &Offer::name));
  });
  return choice;
}

bool has_output(const Choice& choice) {
  return std::ranges::any_of(choice.operands, [](const Operand& operand) {
    return operand.is_output() && !operand.dims.empty() && operand.dims.elements() > 0;
  });
}

std::string explain(const Choice& choice) {
  std::string text = fmt::format("{}\n  workspace limit {}, math {}; {}\n", to_string(choice.request.problem),
                                 spell_limit(choice.request.workspace_limit), to_string(choice.request.math),
                                 describe_times(choice));
  for (const Candidate& candidate : choice.candidates) {
    text += fmt::format("  {} {:<14} ", candidate.name == choice.chosen.name ? '*' : ' ', candidate.name);
    if (candidate.declined.empty()) {
      text += fmt::format("{:>9}  workspace {:>9}{}{}\n", describe_time(choice, candidate),
                          format_bytes(candidate.workspace_size), candidate.detail.empty() ? "" : "  ",
                          candidate.detail);
    } else {
      text += fmt::format("declined: {}\n", candidate.declined);
    }
  }
  return text;
}

}  // namespace anydnn
