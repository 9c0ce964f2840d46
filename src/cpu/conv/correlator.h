// A correlation as one matrix product that is never written down: pixels by (taps x input channels), times
// the filter.
//
// With channels last, a row of that matrix is one stretch of the input per tap, and the GEMM core reads those
// in place through pointers. Other layouts and types go through scratch, a few dozen pixels at a time, and
// the output likewise. Each task packs the block of the filter that it needs into its own L2, where it has to
// be anyway; that costs about 4 / pixels of the product, so no workspace is called for.
#pragma once

#include <cstdint>
#include <span>

#include "anydnn/executor.h"
#include "cpu/conv/correlation.h"
#include "cpu/conv/depth_blocks.h"
#include "cpu/conv/filter_packing.h"
#include "cpu/conv/pixels.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {

template <class T>
class Correlator {
 public:
  // With `pairs`, the input and the filter are bf16.
  explicit Correlator(const Machine& machine, const Pairs<T>* pairs = nullptr);

  const Gemm<T>& gemm() const { return gemm_; }
  FilterPacker<T> packer() const { return FilterPacker<T>(gemm_, pairs_); }

  // Computes some output channels, from a multiple of the panel width, of some pixels on this thread.
  void compute(const Correlation<T>& c, std::span<const Run> runs, Range columns, Arena scratch) const;

  // Computes correlation(0) to correlation(count - 1) in parallel. `busy` of them are about like `typical`,
  // and the rest have nothing to sum. Groups and phases share their pixels' cache lines, so they take turns.
  void run(int64_t count, int64_t busy, const Geometry& typical, const auto& correlation,
           Executor& executor) const {
    const Split split = split_for(count, busy, typical, executor);
    const Range items{0, count * split.parts()};
    const int64_t tasks = std::min(items.size(), std::max(split.parts(), split.tasks));
    parallel_for(executor, tasks, [&](int64_t task, Arena scratch) {
      const Range own = items.part(task, tasks);
      for (int64_t item = own.begin; item < own.end; ++item)
        compute_part(correlation(item % count), split, item / count, scratch);
    });
  }

  void run(const Correlation<T>& c, Executor& executor) const {
    run(
        1, 1, c.geometry, [&](int64_t) { return c; }, executor);
  }

  void fetch_filter(Fetcher& fetcher, const Correlation<T>& c, Range taps, Range channels,
                    Range columns) const;

  // `in_place` says whether the images are expected to have rows that kernels can use.
  double cycles(const Geometry& geometry, bool packs_filter, bool in_place = true) const;

 private:
  struct Split {
    int64_t pixel_parts, column_parts, tasks;
    int64_t parts() const { return pixel_parts * column_parts; }
  };

  DepthBlocks blocks_of(const Geometry& geometry) const {
    return {geometry, longest_sum<T> * (pairs_ != nullptr ? 2 : 1)};
  }
  void multiply(const Correlation<T>& c, std::span<const Run> runs, Range columns, Arena scratch) const;
  void multiply_without_padding(const Correlation<T>& c, const Run& run, Range columns, Arena scratch) const;
  bool can_pad(const Correlation<T>& c, Range columns) const;
  Split split_for(int64_t count, int64_t busy, const Geometry& geometry, const Executor& executor) const;
  void compute_part(Correlation<T> c, Split split, int64_t part, Arena scratch) const;

  Gemm<T> gemm_;
  const Pairs<T>* pairs_;
  int64_t filter_block_size_;
};

}  // namespace anydnn::cpu
