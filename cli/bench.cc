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

// The seconds for each of `calls` calls in a row.
double time_batch(const check::Workload& workload, int calls) {
  const Stopwatch batch;
  for (int call = 0; call < calls; ++call) workload.run();
  workload.context().synchronize();
  return batch.seconds() / calls;
}

// Waiting for a GPU takes longer than a small call, so there one wait is spread over a batch of them.
int batch_size(const check::Workload& workload) {
  constexpr double batch_seconds = 2e-3, most_calls = 200;
  if (workload.context().device() == Device::cpu) return 1;
  return static_cast<int>(std::clamp(batch_seconds / time_batch(workload, 1), 1.0, most_calls));
}

struct Samples {
  std::vector<double> seconds;
  size_t calls = 0;
};

void take_turn(const check::Workload& workload, double seconds, Samples& samples) {
  const Stopwatch turn;
  const int calls = batch_size(workload);
  do {
    samples.seconds.push_back(time_batch(workload, calls));
    samples.calls += static_cast<size_t>(calls);
  } while (turn.seconds() < seconds);
}

Timing summarize(Samples samples) {
  std::vector<double>& seconds = samples.seconds;
  std::ranges::sort(seconds);
  return {.median_seconds = seconds[seconds.size() / 2], .best_seconds = seconds[0], .calls = samples.calls};
}

void time_trials(std::span<Trial> trials, double seconds) {
  std::vector<Samples> samples(trials.size());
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
