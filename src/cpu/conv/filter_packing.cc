#include "cpu/conv/filter_packing.h"

#include <algorithm>

#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

// The first of the boxes that some taps make: whole rows of one plane, or else a part of one row.
Box first_box(const Geometry& geometry, Range taps) {
  const auto [d, h, w] = geometry.tap(taps.begin);
  const int64_t width = geometry.axes[2].taps;
  const int64_t rows = w > 0 ? 1 : std::clamp<int64_t>(taps.size() / width, 1, geometry.axes[1].taps - h);
  return {.ranges = {{{d, d + 1}, {h, h + rows}, Range{0, width}.piece(w, taps.size())}}};
}

}  // namespace

template <class T>
Panels<const T> FilterPacker<T>::pack(const Geometry& geometry, const View<const T>& filter, Range taps,
                                      Range channels, Range columns, T* room) const {
  const int64_t width = gemm_.panel_width, tap_stride = rows_for(channels.size()) * width;
  const int64_t panel_stride = size(taps.size(), channels.size(), 1);
  if (pairs_ != nullptr || filter.outer_stride == 1) {
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      const Stored<const T> weights{
          filter.moved(filter.offset(columns.begin, geometry.tap(tap), channels.begin)).data,
          filter.channel_stride, filter.outer_stride, filter.storage};
      const Panels<T> to{room + (tap - taps.begin) * tap_stride, panel_stride};
      pairs_ != nullptr ? pairs_->pack(channels.size(), columns.size(), weights, to, gemm_)
                        : gemm_.pack(channels.size(), columns.size(), weights, to, 0);
    }
    return {room, panel_stride};
  }
  // Each output channel's weights lie together, so all taps of a panel go before the next panel.
  for (int64_t column = columns.begin; column < columns.end; column += width) {
    T* to = room + (column - columns.begin) / width * panel_stride;
    for (Range left = taps; !left.empty();) {
      Box box = first_box(geometry, left).with({0, 1}, channels);
      const int64_t count = box.pixels();
      Steps steps = Steps::over_pixels(box, tap_stride, width);
      steps.outer_stride = 1;
      box.outer = columns.piece(column, width);
      copy_box(gemm_, box, filter, View<T>::holding(box, steps, to));
      left.begin += count;
      to += count * tap_stride;
    }
  }
  return {room, panel_stride};
}

template <class T>
void FilterPacker<T>::pack_whole(const Geometry& geometry, const View<const T>& filter, T* to,
                                 Executor& executor) const {
  const Range columns{0, geometry.out_channels};
  parallel_for(executor, ceil_div(columns.size(), gemm_.panel_width), [&](int64_t panel, Arena) {
    pack_padded(geometry, filter, {0, geometry.taps()}, {0, geometry.in_channels},
                columns.piece(panel * gemm_.panel_width, gemm_.panel_width),
                to + panel * size(geometry.taps(), geometry.in_channels, 1));
  });
}

template class FilterPacker<float>;
template class FilterPacker<double>;

}  // namespace anydnn::cpu
