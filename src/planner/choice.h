// The planner proper: it collects the back end's offers, and takes the cheapest that fits: by measured
// time if the problem is tuned, and otherwise by estimate.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "anydnn/plan.h"
#include "ops/backend.h"
#include "planner/ranking.h"

namespace anydnn {

// What the caller asked for, as given. The back end stands for its device and SIMD target.
struct Question {
  const Backend* backend = nullptr;
  Request request;
  std::string algorithm;
  // Rankings never change, so tuning again makes a new question, for which the cache has no stale answer.
  std::shared_ptr<const Ranking> ranking{};

  bool operator==(const Question&) const = default;
};

// The answer. It belongs to no context, so one cache serves them all.
struct Choice {
  Request request;  // in normal form
  std::string_view estimated_on;
  std::vector<Operand> operands;
  double flops = 0;
  std::vector<Candidate> candidates;
  Candidate chosen;
  Offer offer;                             // the chosen one's
  std::shared_ptr<const Ranking> ranking;  // null unless it has a time for one of the candidates
};

Choice choose(const Question& question);

// False if there is nothing to compute, in which case the offer must not be run.
bool has_output(const Choice& choice);

std::string explain(const Choice& choice);

}  // namespace anydnn
