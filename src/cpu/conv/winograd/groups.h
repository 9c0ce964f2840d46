// Winograd takes one group at a time. Small groups are not worth sharing, so threads take whole ones.
#pragma once

#include <cstdint>

#include "cpu/conv/job.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu::winograd {

// Such groups may run at once, and so cannot use the same workspace.
inline bool has_small_groups(const ConvJob& job) {
  return job.groups >= 8 && job.forward.in_channels * job.forward.out_channels <= 64 * 64;
}

// Each group sweeps the images for its own small part of every pixel.
inline double penalty_for_groups(const ConvJob& job) { return job.groups > 1 && job.is_large ? 1.6 : 1; }

// Calls run(group, call), with an executor in the call that it may use in turn.
void for_each_group(const ConvJob& job, const Call& call, const auto& run) {
  if (!has_small_groups(job) || job.groups < 2 * call.executor->threads()) {
    for (int64_t group = 0; group < job.groups; ++group) run(group, call);
    return;
  }
  struct ThisThread final : Executor {
    int threads() const override { return 1; }
    void parallel_for(int64_t count, TaskRef task) override {
      for (int64_t i = 0; i < count; ++i) task(i);
    }
  } this_thread;
  Call alone = call;
  alone.executor = &this_thread;
  // Neighbouring groups share cache lines.
  const int64_t tasks = std::min<int64_t>(job.groups, 4 * call.executor->threads());
  const auto task = [&](int64_t index) {
    const Range own = Range{0, job.groups}.part(index, tasks);
    for (int64_t group = own.begin; group < own.end; ++group) run(group, alone);
  };
  run_tasks(*call.executor, tasks, TaskRef(task));
}

}  // namespace anydnn::cpu::winograd
