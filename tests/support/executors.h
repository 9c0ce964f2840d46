// Hosts' pools that do what Executor's contract allows but anydnn's own pool never would.
#pragma once

#include <algorithm>
#include <functional>
#include <thread>
#include <vector>

#include "anydnn/executor.h"

namespace anydnn::test {

// Claims five threads, then runs the tasks on the caller's, last to first.
class BackwardsExecutor final : public Executor {
 public:
  int threads() const override { return 5; }

  void parallel_for(int64_t count, TaskRef task) override {
    most_tasks = std::max(most_tasks, count);
    for (int64_t index = count - 1; index >= 0; --index) task(index);
  }

  int64_t most_tasks = 0;
};

// Starts new threads for each job, and keeps the caller idle. Each thread runs around(its share of the
// tasks).
class SpawningExecutor final : public Executor {
 public:
  using Wrapper = std::function<void(const std::function<void()>&)>;

  explicit SpawningExecutor(Wrapper around = [](const auto& share) { share(); })
      : around_(std::move(around)) {}

  int threads() const override { return 3; }

  void parallel_for(int64_t count, TaskRef task) override {
    std::vector<std::jthread> team;
    for (int first = 0; first < threads(); ++first) {
      team.emplace_back(around_, [=, this] {
        for (int64_t index = first; index < count; index += threads()) task(index);
      });
    }
  }

 private:
  Wrapper around_;
};

}  // namespace anydnn::test
