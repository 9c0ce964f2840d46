// A correlation as one matrix product that is never written down: pixels by (taps x input channels), times
// the filter.
//
// With channels last, a row of that matrix is one stretch of the input per tap, and the GEMM core reads those
// in place through pointers. Other layouts are transposed into scratch, a few dozen pixels at a time, and the
// output likewise. Each task packs the block of the filter that it needs into its own L2, where it has to be
// anyway; that costs about 4 / pixels of the product, so no workspace is called for.
#pragma once

#include <cstdint>
#include <span>

#include "anydnn/executor.h"
#include "cpu/conv/correlation.h"
#include "cpu/conv/pixels.h"
#include "cpu/gemm/gemm.h"
#include "cpu/runtime/arena.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {

template <class T>
class Correlator {
 public:
  explicit Correlator(const Machine& machine);

  const Gemm<T>& gemm() const { return *gemm_; }

  // Computes some output channels, from a multiple of the panel width, of some pixels on this thread.
  void compute(const Correlation<T>& c, std::span<const Run> runs, Range columns, Arena scratch) const;

  // Computes correlation(0) to correlation(count - 1) in parallel. `busy` of them are about like
  // `typical`, and the rest have nothing to sum.
  void run(int64_t count, int64_t busy, const Geometry& typical, const auto& correlation,
           Executor& executor) const {
    const Split split = split_for(busy, typical, executor);
    parallel_for(executor, count * split.parts(), [&](int64_t task, Arena scratch) {
      compute_part(correlation(task / split.parts()), split, task % split.parts(), scratch);
    });
  }

  double cycles(const Geometry& geometry, bool packs_filter) const;

 private:
  struct Split {
    int64_t pixel_parts, column_parts;
    int64_t parts() const { return pixel_parts * column_parts; }
  };

  void multiply(const Correlation<T>& c, std::span<const Run> runs, Range columns, Arena scratch) const;
  void multiply_without_padding(const Correlation<T>& c, const Run& run, Range columns, Arena scratch) const;
  bool can_pad(const Correlation<T>& c, Range columns) const;
  int64_t column_block(const Geometry& geometry) const;
  Split split_for(int64_t count, const Geometry& geometry, const Executor& executor) const;
  void compute_part(Correlation<T> c, Split split, int64_t part, Arena scratch) const;

  const Gemm<T>* gemm_;
  int64_t filter_block_size_;
};

}  // namespace anydnn::cpu
