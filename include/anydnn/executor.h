#pragma once

#include <cstdint>

#include "anydnn/export.h"

namespace anydnn {

// A borrowed callable that takes a task's index.
class TaskRef {
 public:
  template <class F>
  explicit TaskRef(const F& task)
      : task_(&task), call_([](const void* erased, int64_t i) { (*static_cast<const F*>(erased))(i); }) {}

  void operator()(int64_t index) const { call_(task_, index); }

 private:
  const void* task_;
  void (*call_)(const void*, int64_t);
};

// All that CPU kernels know about threads. Implement it to run anydnn on a pool of your own.
class ANYDNN_API Executor {
 public:
  virtual ~Executor() = default;

  // How many threads may take tasks. It shapes the tasks, and never changes a result.
  virtual int threads() const = 0;

  // Runs task(0) to task(count - 1), each once, in any order and on any threads, and returns when all have
  // ended. Tasks never throw and never wait for each other. Several threads may call this at once.
  virtual void parallel_for(int64_t count, TaskRef task) = 0;
};

}  // namespace anydnn
