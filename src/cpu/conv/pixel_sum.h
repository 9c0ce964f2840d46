// The backward-filter pass as one matrix product: dw is dy transposed, times the input under each tap.
//
// The sum runs over all pixels, so both sides are packed, a few hundred pixels at a time, while a block of dw
// gathers in scratch. Given workspace, the pixels are cut into chunks as well. Unlike in a ChunkedSum, the
// blocks follow the threads, so each chunk's sums are a whole filter.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/conv/filter_gradient.h"
#include "cpu/conv/pixels.h"
#include "cpu/gemm/pairs.h"

namespace anydnn::cpu {

template <class T>
class PixelSum {
 public:
  PixelSum(const ConvJob& job, const Machine& machine);

  int64_t chunks() const { return chunks_; }
  int64_t workspace_bytes() const;
  double cycles() const;

  // For as many of the call's groups as it was made for.
  void run(const Call& call, int64_t first_group) const;

 private:
  struct Blocks {
    int64_t row_parts, column_parts;
    int64_t count() const { return row_parts * column_parts; }
  };

  int64_t filter_size() const { return job_.forward.out_channels * job_.forward.depth(); }
  Blocks fewest_blocks() const;
  Blocks blocks_for(const Executor& executor) const;
  Matrix<const T> sum(const FilterGradient<T>& gradient, Range pixels, Range rows, Range columns,
                      Arena scratch) const;
  // Returns dy as channels by pixels.
  Matrix<const T> pack(const FilterGradient<T>& gradient, std::span<const Run> runs, Range rows,
                       Range columns, Panels<T> dy, Panels<T> x, Arena scratch) const;
  void pack_pairs(const FilterGradient<T>& gradient, std::span<const Run> runs, Range rows, Range columns,
                  Panels<T> dy, Panels<T> x, Arena scratch) const;

  ConvJob job_;
  Gemm<T> gemm_;
  const Pairs<T>* pairs_;
  int64_t chunks_;
};

}  // namespace anydnn::cpu
