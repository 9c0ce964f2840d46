// A filter as the right-hand matrix of a product: one row per tap and input channel, the channels running
// fastest, and one column per output channel. With pairs of bf16, a row holds two channels.
#pragma once

#include <cstdint>

#include "anydnn/executor.h"
#include "cpu/conv/correlation.h"
#include "cpu/gemm/pairs.h"

namespace anydnn::cpu {

template <class T>
class FilterPacker {
 public:
  explicit FilterPacker(const Gemm<T>& gemm, const Pairs<T>* pairs = nullptr) : gemm_(gemm), pairs_(pairs) {}

  int64_t rows_for(int64_t channels) const { return pairs_ != nullptr ? ceil_div(channels, 2) : channels; }

  int64_t size(int64_t taps, int64_t channels, int64_t columns) const {
    return spread_stride<T>(taps * rows_for(channels) * gemm_.panel_width) *
           ceil_div(columns, gemm_.panel_width);
  }
  int64_t size(const Geometry& geometry) const {
    return size(geometry.taps(), geometry.in_channels, geometry.out_channels);
  }

  // Into panels whose spare columns are left as they were. `taps` count through the geometry's, in row-major
  // order.
  Panels<const T> pack(const Geometry& geometry, const View<const T>& filter, Range taps, Range channels,
                       Range columns, T* room) const;
  // Likewise, with zeros in them.
  Panels<const T> pack_padded(const Geometry& geometry, const View<const T>& filter, Range taps,
                              Range channels, Range columns, T* room) const {
    const int64_t panel = size(taps.size(), channels.size(), 1);
    if (columns.size() % gemm_.panel_width != 0)
      std::fill_n(room + columns.size() / gemm_.panel_width * panel, panel, T{0});
    return pack(geometry, filter, taps, channels, columns, room);
  }
  void pack_whole(const Geometry& geometry, const View<const T>& filter, T* to, Executor& executor) const;

  // Within what pack_whole() gave. `column` is a multiple of the panel width.
  Panels<const T> find(const Correlation<T>& c, int64_t tap, int64_t channel, int64_t column) const {
    const int64_t panel_stride = size(c.geometry.taps(), c.geometry.in_channels, 1);
    const int64_t row = tap * rows_for(c.geometry.in_channels) + rows_for(channel);
    return {c.packed_filter + column / gemm_.panel_width * panel_stride + row * gemm_.panel_width,
            panel_stride};
  }

 private:
  const Gemm<T>& gemm_;
  const Pairs<T>* pairs_;
};

}  // namespace anydnn::cpu
