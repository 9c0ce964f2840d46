#pragma once

#include <vector>

#include "anydnn/context.h"
#include "anydnn/export.h"
#include "anydnn/plan.h"
#include "anydnn/problem.h"

namespace anydnn {

// Times every candidate that fits the options, on tensors of its own, and returns them as Plan::candidates()
// does: the fastest first, those that declined last. It takes about half a second, or three calls of each.
//
// The context's later plans follow the ranking, which is also added to its tuning file. Existing plans stay
// as they are. If the options name an algorithm, that alone is timed and nothing is remembered.
ANYDNN_API std::vector<Candidate> tune(const Context& context, const Problem& problem,
                                       const PlanOptions& options = {});

}  // namespace anydnn
