#pragma once

#include "planner/choice.h"
#include "planner/ranking.h"

namespace anydnn {

// Times the algorithm that the question names, or else all that fit it. The calls go straight to the queue,
// so they show in no statistics and no log. A problem without outputs has no measurements.
Ranking measure(const Question& question, Queue& queue, Device device);

}  // namespace anydnn
