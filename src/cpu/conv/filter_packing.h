// A filter as the right-hand matrix of a product: one row per tap and input channel, the channels running
// fastest, and one column per output channel.
#pragma once

#include <cstdint>

#include "anydnn/executor.h"
#include "cpu/conv/correlation.h"
#include "cpu/gemm/gemm.h"

namespace anydnn::cpu {

// Part of a filter, in panels whose spare columns hold zeros.
template <class T>
struct FilterBlock {
  Panels<const T> panels;
  int64_t tap_stride;
};

// Packs the block into `room`, unless the correlation has its filter packed already.
// `columns` starts at a multiple of the panel width.
template <class T>
FilterBlock<T> filter_block(const Gemm<T>& gemm, const Correlation<T>& c, Range taps, Range channels,
                            Range columns, T* room);

template <class T>
int64_t packed_filter_size(const Gemm<T>& gemm, int64_t depth, int64_t columns) {
  return spread_stride<T>(depth * gemm.panel_width) * ceil_div(columns, gemm.panel_width);
}

template <class T>
void pack_whole_filter(const Gemm<T>& gemm, const Correlation<T>& c, T* to, Executor& executor);

}  // namespace anydnn::cpu
