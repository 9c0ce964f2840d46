#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "cpu/conv/job.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {

// A small filter has too few blocks to share among threads. Given workspace, the terms of the sum are
// therefore cut into chunks as well, by a rule that ignores the threads, and the chunks added in order.
template <class T>
class ChunkedSum {
 public:
  ChunkedSum(int64_t blocks, int64_t block_size, int64_t terms, double cycles, int64_t workspace_budget)
      : blocks_(blocks),
        size_(Arena::bytes_for<T>(block_size) / element_bytes<T>(Storage::native)),
        terms_(terms) {
    constexpr int64_t enough_tasks = 64, most_workspace = int64_t{16} << 20;
    // A task should outlast both its launch, and the trip that its sums make through memory.
    const double worthwhile = cycles / real(blocks) / (30'000 + 3 * real(Arena::bytes_for<T>(size_)));
    const int64_t affordable =
        std::min(workspace_budget, most_workspace) / Arena::bytes_for<T>(size_) / blocks;
    chunks_ = std::max<int64_t>(1, std::min({ceil_div(enough_tasks, blocks), terms, affordable,
                                             static_cast<int64_t>(std::min(worthwhile, 1e3))}));
    // Even a costly cut is better than none.
    if (chunks_ * blocks == 1 && cycles > 100'000 && std::min(terms, affordable) > 1) chunks_ = 2;
    if (chunks_ > 2 && blocks % 2 != 0) chunks_ -= chunks_ % 2;
  }

  // For an algorithm whose work takes `cycles`.
  Offer offer(double cycles, std::function<void(const Call&)> run) const {
    return {.detail = chunks_ > 1 ? fmt::format("{} chunks of pixels", chunks_) : "",
            .seconds = cycles * with_idle_cores(blocks_ * chunks_, cycles) / Machine::cycles_per_second,
            .workspace_bytes =
                static_cast<size_t>(chunks_ > 1 ? blocks_ * chunks_ * Arena::bytes_for<T>(size_) : 0),
            .run = std::move(run)};
  }

  // sum(block, terms, total, scratch) fills a total, and write(block, total) gets the whole one.
  void run(const Gemm<T>& gemm, const Call& call, const auto& sum, const auto& write) const {
    const auto partial = [&](int64_t block, int64_t chunk) {
      return reinterpret_cast<T*>(call.workspace) + (block * chunks_ + chunk) * size_;
    };
    parallel_for(*call.executor, chunks_ * blocks_, [&](int64_t task, Arena scratch) {
      const int64_t block = task % blocks_, chunk = task / blocks_;
      T* const total = chunks_ > 1 ? partial(block, chunk) : scratch.take<T>(size_);
      sum(block, Range{0, terms_}.part(chunk, chunks_), total, scratch);
      if (chunks_ == 1) write(block, total);
    });
    if (chunks_ == 1) return;
    const int64_t tasks = std::min(blocks_, task_count(*call.executor, real(blocks_ * chunks_ * size_)));
    parallel_for(*call.executor, tasks, [&](int64_t task, Arena) {
      const Range own = Range{0, blocks_}.part(task, tasks);
      for (int64_t block = own.begin; block < own.end; ++block) {
        for (int64_t chunk = 1; chunk < chunks_; ++chunk)
          gemm.blend(1, size_, 1, {partial(block, chunk)}, 1, {partial(block, 0)});
        write(block, partial(block, 0));
      }
    });
  }

 private:
  int64_t blocks_, size_, terms_, chunks_;
};

}  // namespace anydnn::cpu
