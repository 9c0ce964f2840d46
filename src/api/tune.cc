#include "anydnn/tune.h"

#include "api/context_state.h"
#include "planner/tuner.h"

namespace anydnn {

std::vector<Candidate> tune(const Context& context, const Problem& problem, const PlanOptions& options) {
  Context::State& shared = context.state();
  Question question{&shared.backend, {problem, options.workspace_limit, options.math}, options.algorithm};
  const Ranking ranking = measure(question, *shared.queue, shared.device);
  if (ranking.measurements.empty()) return choose(question).candidates;

  // One algorithm timed alone says nothing about the others.
  if (options.algorithm.empty()) {
    shared.rankings.add(ranking);
    if (shared.tuning_file) shared.tuning_file->save(ranking);
  }
  question.ranking = std::make_shared<const Ranking>(ranking);
  return choose(question).candidates;
}

}  // namespace anydnn
