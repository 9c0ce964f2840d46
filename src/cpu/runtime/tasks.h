// How algorithms go parallel.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "anydnn/executor.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu {

// The calling thread's scratch, max_scratch_bytes of it.
std::byte* thread_scratch();

// Runs the tasks with subnormal numbers flushed to zero, which many CPUs need to keep their speed, and
// rounding to nearest. Each thread gets its own mode back. If tasks throw, one exception reaches the caller.
void run_tasks(Executor& executor, int64_t count, TaskRef task);

// A task that has written past the caches ends with this, or other threads might not see its stores.
void finish_streaming();

// Runs a little arithmetic on this thread, in the floating-point mode of tasks.
void run_here(TaskRef task);

void compute(const auto& work) {
  const auto task = [&](int64_t) { work(); };
  run_here(TaskRef(task));
}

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
// Tasks that each spend `setup_cycles` before they begin are fewer, but still one for each thread.
inline int64_t task_count(const Executor& executor, double cycles, double setup_cycles = 0) {
  constexpr double shortest_task_cycles = 20'000, tasks_per_thread = 8, most_setup_share = 0.02;
  const int threads = executor.threads();
  if (threads <= 1) return 1;
  const double each =
      std::clamp(cycles * most_setup_share / (setup_cycles + 1) / threads, 1.0, tasks_per_thread);
  const auto tasks =
      static_cast<int64_t>(std::clamp(cycles / shortest_task_cycles, 1.0, std::floor(each) * threads));
  return tasks > threads ? tasks - tasks % threads : tasks;
}

// Calls task(range, scratch) for ranges that cover `count` items, which take that many cycles in all.
template <class F>
void parallel_ranges(Executor& executor, int64_t count, double cycles, const F& task) {
  const int64_t tasks = std::min(count, task_count(executor, cycles));
  parallel_for(executor, tasks, [&](int64_t index, Arena scratch) {
    task(Range{0, count}.part(index, tasks), scratch);
  });
}

// For cost models: what work of `cycles` takes, relative to that, if it comes in so few tasks that cores
// idle.
inline double with_idle_cores(int64_t tasks, double cycles) {
  return 1 + 0.8 * cycles / (cycles + 40'000) / static_cast<double>(tasks) / static_cast<double>(tasks);
}

}  // namespace anydnn::cpu
