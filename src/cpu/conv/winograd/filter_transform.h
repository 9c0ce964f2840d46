// Taking a block of the filter to points.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "cpu/conv/filter_packing.h"
#include "cpu/conv/winograd/guard.h"
#include "cpu/conv/winograd/points.h"

namespace anydnn::cpu::winograd {

// `in` runs through all terms. At each point `to` gets panels with room for `block_rows` of them.
// False if the guard does not trust the block.
template <class T>
bool transform_filter(const Gemm<T>& gemm, const Transforms<T>& transforms, const Tiling& tiling,
                      const Correlation<T>& c, Range in, Range out, int64_t block_rows, int64_t point_stride,
                      T* to, Arena scratch) {
  const FilterPacker<T> packer(gemm);
  const int64_t width = gemm.panel_width, most_rows = std::min(in.size(), tiling.term_pitch);
  T* const room =
      scratch.take<T>(c.packed_filter == nullptr ? packer.size(tiling.taps(), most_rows, out.size()) : 0);
  T* const zeros = scratch.take<T>(tiling.terms > 1 ? most_rows * width : 0);
  std::fill_n(zeros, tiling.terms > 1 ? most_rows * width : 0, T{0});
  std::array<T, max_taps * max_taps> largest{};

  tiling.for_each_term(in, [&](int64_t index, Range channels, int64_t row) {
    const auto [depth_tap, rows, columns] = tiling.term(index);
    const Geometry own{.axes = {{{}, {.taps = rows.count}, {.taps = columns.count}}}};
    const Panels<const T> panels =
        c.packed_filter != nullptr
            ? packer.find(c,
                          (depth_tap * c.geometry.axes[1].taps + rows.first) * c.geometry.axes[2].taps +
                              columns.first,
                          channels.begin, out.begin)
            : packer.pack_padded(own,
                                 c.filter.sampled({depth_tap, rows.first, columns.first},
                                                  {1, rows.step, columns.step}, tap_counts(own)),
                                 {0, own.taps()}, channels, out, room);
    const int64_t tap_stride =
        (c.packed_filter != nullptr ? c.geometry.in_channels : channels.size()) * width;
    const int64_t down =
        tap_stride * (c.packed_filter != nullptr ? rows.step * c.geometry.axes[2].taps : columns.count);
    const int64_t across = tap_stride * (c.packed_filter != nullptr ? columns.step : 1);
    const int64_t padding = channels.end == tiling.term_channels ? tiling.term_pitch - channels.end : 0;

    for (int64_t panel = 0; panel * width < out.size(); ++panel) {
      std::array<const T*, max_taps * max_taps> patch;
      patch.fill(zeros);
      for (int64_t i = 0; i < rows.count; ++i) {
        for (int64_t j = 0; j < columns.count; ++j) {
          patch[static_cast<size_t>(i * tiling.width.method.taps + j)] =
              panels.data + panel * panels.panel_stride + i * down + j * across;
        }
      }
      T* const points = to + (panel * block_rows + row) * width;
      transforms.measure(patch.data(), tiling.taps(), channels.size() * width, largest.data());
      transforms.filter(patch.data(), {0, channels.size() * width}, points, point_stride);
      for (int64_t point = 0; point < tiling.points() && padding > 0; ++point) {
        std::fill_n(points + point * point_stride + channels.size() * width, padding * width, T{0});
      }
    }
  });
  return filter_is_safe<T>(largest);
}

}  // namespace anydnn::cpu::winograd
