#include "planner/tuner.h"

#include <algorithm>

#include "core/stopwatch.h"
#include "planner/race.h"
#include "planner/sample_operands.h"

namespace anydnn {
namespace {

// An offer with its arguments bound.
class Contestant {
 public:
  Contestant(const Choice& choice, const Call& shared) : run_(choice.offer.run), call_(shared) {
    if (!choice.offer.prepare) return;
    prepared_ = call_.queue->allocate(choice.offer.prepared_bytes);
    call_.prepared = static_cast<std::byte*>(prepared_.get());
    Call preparation{.prepared = call_.prepared, .queue = call_.queue};
    for (size_t i = 0; i < choice.operands.size(); ++i) {
      if (choice.operands[i].access == Access::prepared) std::swap(preparation.tensors[i], call_.tensors[i]);
    }
    call_.queue->submit(choice.offer.prepare, preparation);
  }

  double time(int calls) {
    Queue& queue = *call_.queue;
    queue.synchronize();
    const Stopwatch stopwatch;
    for (int call = 0; call < calls; ++call) queue.submit(run_, call_);
    queue.synchronize();
    return stopwatch.seconds();
  }

 private:
  std::function<void(const Call&)> run_;
  Call call_;
  std::shared_ptr<void> prepared_;
};

// The question's own answer first.
std::vector<Choice> choices_to_time(Question question) {
  const Choice own = choose(question);
  std::vector<Choice> choices{own};
  if (!question.algorithm.empty()) return choices;
  for (const Candidate& candidate : own.candidates) {
    question.algorithm = candidate.name;
    if (candidate.declined.empty() && candidate.name != own.chosen.name) choices.push_back(choose(question));
  }
  return choices;
}

}  // namespace

Ranking measure(const Question& question, Queue& queue, Device device) {
  const std::vector<Choice> choices = choices_to_time(question);
  Ranking ranking{choices.front().request, {}};
  if (!has_output(choices.front())) return ranking;

  const SampleOperands operands(choices.front().operands, queue, device);
  size_t workspace_bytes = 0;
  for (const Choice& choice : choices)
    workspace_bytes = std::max(workspace_bytes, choice.offer.workspace_bytes);
  const std::shared_ptr<void> workspace = workspace_bytes > 0 ? queue.allocate(workspace_bytes) : nullptr;
  TileCounts tiles;
  const Call shared{.tensors = operands.tensors,
                    .workspace = static_cast<std::byte*>(workspace.get()),
                    .queue = &queue,
                    .tiles = &tiles};

  std::vector<Contestant> contestants;
  contestants.reserve(choices.size());
  for (const Choice& choice : choices) contestants.emplace_back(choice, shared);
  const std::vector<double> seconds =
      race(contestants.size(), [&](size_t i, int calls) { return contestants[i].time(calls); });

  for (size_t i = 0; i < choices.size(); ++i)
    ranking.measurements.push_back({choices[i].chosen.name, seconds[i]});
  std::ranges::stable_sort(ranking.measurements, {}, &Measurement::seconds);
  return ranking;
}

}  // namespace anydnn
