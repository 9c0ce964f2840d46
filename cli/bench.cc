// Times the trials that passed their check. A problem's algorithms take turns, so that a busy spell on the
// machine slows them alike.

#include <algorithm>
#include <vector>

#include "commands.h"
#include "core/stopwatch.h"
#include "report.h"

namespace anydnn::cli {
namespace {

constexpr int rounds = 3;

void take_turn(const check::Workload& workload, double seconds, std::vector<double>& samples) {
  const Stopwatch turn;
  do {
    const Stopwatch call;
    workload.run();
    samples.push_back(call.seconds());
  } while (turn.seconds() < seconds);
}

Timing summarize(std::vector<double> samples) {
  std::ranges::sort(samples);
  return {.median_seconds = samples[samples.size() / 2], .best_seconds = samples[0], .calls = samples.size()};
}

void time_trials(std::span<Trial> trials, double seconds) {
  std::vector<std::vector<double>> samples(trials.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t i = 0; i < trials.size(); ++i) {
      if (trials[i].status == Status::ok) take_turn(*trials[i].workload, seconds / rounds, samples[i]);
    }
  }
  for (size_t i = 0; i < trials.size(); ++i) {
    if (trials[i].status == Status::ok) trials[i].timing = summarize(std::move(samples[i]));
  }
}

}  // namespace

int run_bench(const Options& options) {
  return report_trials(options, [&](std::span<Trial> trials) { time_trials(trials, options.seconds); });
}

}  // namespace anydnn::cli
