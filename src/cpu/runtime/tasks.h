// How algorithms go parallel.
#pragma once

#include <algorithm>
#include <cstdint>

#include "anydnn/executor.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu {

// The calling thread's scratch, max_scratch_bytes of it.
std::byte* thread_scratch();

// Runs the tasks with subnormal numbers flushed to zero, which many CPUs need to keep their speed, and
// rounding to nearest. Each thread gets its own mode back. If tasks throw, one exception reaches the caller.
void run_tasks(Executor& executor, int64_t count, TaskRef task);

// Calls task(index, scratch) for each index below `count`. All floating-point work belongs in such tasks,
// so that no result depends on the caller's floating-point mode. Tasks do not nest.
template <class F>
void parallel_for(Executor& executor, int64_t count, const F& task) {
  const auto with_scratch = [&](int64_t index) { task(index, Arena(thread_scratch(), max_scratch_bytes)); };
  run_tasks(executor, count, TaskRef(with_scratch));
}

// How many tasks to cut work of about `cycles` into: enough to even out the threads' load, but none so short
// that handing it over costs more. The answer depends on the threads, so use it for outputs and never for
// sums.
inline int64_t task_count(const Executor& executor, double cycles) {
  constexpr double shortest_task_cycles = 20'000;
  constexpr double tasks_per_thread = 8;
  const int threads = executor.threads();
  if (threads <= 1) return 1;
  return static_cast<int64_t>(std::clamp(cycles / shortest_task_cycles, 1.0, tasks_per_thread * threads));
}

}  // namespace anydnn::cpu
