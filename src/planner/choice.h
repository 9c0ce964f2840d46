// The planner proper: it collects the back end's offers, and takes the cheapest that fits.
#pragma once

#include <string>
#include <vector>

#include "anydnn/plan.h"
#include "ops/backend.h"

namespace anydnn {

// What the caller asked for, as given. The back end stands for its device and SIMD target.
struct Question {
  const Backend* backend = nullptr;
  Request request;
  std::string algorithm;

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
  Offer offer;  // the chosen one's
};

Choice choose(const Question& question);

std::string explain(const Choice& choice);

}  // namespace anydnn
