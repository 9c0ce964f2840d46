// Finds the fastest of several contestants on a noisy machine.
//
// They take turns, so that a busy spell slows them alike, and each keeps its best time, since noise only
// adds. Clear losers drop out early, which leaves the time to those that are hard to tell apart.
#pragma once

#include <cstddef>
#include <functional>
#include <vector>

namespace anydnn {

// The seconds that a contestant takes for that many calls in a row.
using TimeCalls = std::function<double(size_t contestant, int calls)>;

// Each contestant's best seconds for one call. The first is the one to beat and never drops out, so that its
// time rests on as many turns as the winner's.
std::vector<double> race(size_t contestants, const TimeCalls& time_calls);

}  // namespace anydnn
