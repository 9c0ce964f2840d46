#include "planner/race.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace anydnn {
namespace {

constexpr int least_rounds = 3, most_rounds = 24;
constexpr double budget_seconds = 0.5;

// Enough calls that reading the clock, or waiting for a GPU, is a small part of a turn.
int calls_in_turn(double seconds_each) {
  constexpr double turn_seconds = 200e-6, most_calls = 1000;
  return static_cast<int>(std::clamp(turn_seconds / seconds_each, 1.0, most_calls));
}

// How many times the leader's time a contestant may take. The first round pays for page faults and waking
// threads, so nobody is judged on it alone.
double tolerance_after(int rounds) {
  if (rounds < 2) return std::numeric_limits<double>::infinity();
  return rounds < 4 ? 2 : rounds < 8 ? 1.4 : 1.15;
}

}  // namespace

std::vector<double> race(size_t contestants, const TimeCalls& time_calls) {
  constexpr double least_seconds = 1e-9;  // a coarse clock may not move at all
  std::vector<double> best(contestants, std::numeric_limits<double>::infinity());
  std::vector<size_t> running(contestants);
  std::iota(running.begin(), running.end(), 0);

  double spent = 0;
  for (int round = 1; round <= most_rounds; ++round) {
    for (const size_t contestant : running) {
      const int calls = calls_in_turn(best[contestant]);
      const double seconds = time_calls(contestant, calls);
      best[contestant] = std::min(best[contestant], std::max(seconds / calls, least_seconds));
      spent += seconds;
    }
    const double cutoff = std::ranges::min(best) * tolerance_after(round);
    std::erase_if(running, [&](size_t contestant) { return contestant != 0 && best[contestant] > cutoff; });
    if (round >= least_rounds && (running.size() == 1 || spent >= budget_seconds)) break;
  }
  return best;
}

}  // namespace anydnn
