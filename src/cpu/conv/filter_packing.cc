#include "cpu/conv/filter_packing.h"

#include <algorithm>

#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {

template <class T>
FilterBlock<T> filter_block(const Gemm<T>& gemm, const Correlation<T>& c, Range taps, Range channels,
                            Range columns, T* room) {
  const Geometry& geometry = c.geometry;
  const int64_t width = gemm.panel_width;
  if (c.packed_filter != nullptr) {
    const int64_t panel_stride = packed_filter_size(gemm, geometry.depth(), 1);
    const int64_t first_row = taps.begin * geometry.in_channels + channels.begin;
    return {{c.packed_filter + columns.begin / width * panel_stride + first_row * width, panel_stride},
            geometry.in_channels * width};
  }

  const int64_t tap_stride = channels.size() * width;
  const int64_t panel_stride = packed_filter_size(gemm, taps.size() * channels.size(), 1);
  if (columns.size() % width != 0) {
    std::fill_n(room + columns.size() / width * panel_stride, taps.size() * tap_stride, T{0});
  }
  // Each output channel's weights usually lie together, so all taps of a panel go before the next panel.
  const int64_t step = c.filter.outer_stride == 1 ? columns.size() : width;
  for (int64_t column = columns.begin; column < columns.end; column += step) {
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      const Matrix<const T> weights{c.filter.at(column, geometry.tap(tap), channels.begin),
                                    c.filter.channel_stride, c.filter.outer_stride};
      gemm.pack(channels.size(), columns.piece(column, step).size(), weights,
                {room + (tap - taps.begin) * tap_stride, panel_stride}, column - columns.begin);
    }
  }
  return {{room, panel_stride}, tap_stride};
}

template <class T>
void pack_whole_filter(const Gemm<T>& gemm, const Correlation<T>& c, T* to, Executor& executor) {
  const Geometry& geometry = c.geometry;
  const Range columns{0, geometry.out_channels};
  parallel_for(executor, ceil_div(columns.size(), gemm.panel_width), [&](int64_t panel, Arena) {
    filter_block(gemm, c, {0, geometry.taps()}, {0, geometry.in_channels},
                 columns.piece(panel * gemm.panel_width, gemm.panel_width),
                 to + panel * packed_filter_size(gemm, geometry.depth(), 1));
  });
}

template FilterBlock<float> filter_block(const Gemm<float>&, const Correlation<float>&, Range, Range, Range,
                                         float*);
template FilterBlock<double> filter_block(const Gemm<double>&, const Correlation<double>&, Range, Range,
                                          Range, double*);
template void pack_whole_filter(const Gemm<float>&, const Correlation<float>&, float*, Executor&);
template void pack_whole_filter(const Gemm<double>&, const Correlation<double>&, double*, Executor&);

}  // namespace anydnn::cpu
