// From a box of a correlation to the calls of the kernels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "cpu/conv/depthwise/kernels.h"
#include "cpu/conv/view.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu::depthwise {

// Where in a table the addresses of a window's pixels lie. Within a row, those a stride apart are neighbours,
// so that kernels need not know the stride.
class TableShape {
 public:
  TableShape(const Box& largest, int64_t stride)
      : corner_(largest.corner()),
        stride_(std::min(stride, largest.ranges[2].size())),
        per_phase_(ceil_div(largest.ranges[2].size(), stride_)),
        row_(stride_ * per_phase_),
        plane_(largest.ranges[1].size() * row_),
        image_(largest.ranges[0].size() * plane_),
        size_(largest.outer.size() * image_) {}

  int64_t size() const { return size_; }
  int64_t stride() const { return stride_; }
  int64_t row_size() const { return row_; }
  int64_t per_phase() const { return per_phase_; }

  // Counted from the window's corner.
  int64_t row(int64_t image, int64_t depth, int64_t height) const {
    return image * image_ + depth * plane_ + height * row_;
  }
  // Of a pixel in the first box's window.
  int64_t place(const Point& pixel) const {
    const int64_t across = pixel[2] - corner_[2];
    return row(0, pixel[0] - corner_[0], pixel[1] - corner_[1]) + across % stride_ * per_phase_ +
           across / stride_;
  }

 private:
  Point corner_;
  int64_t stride_, per_phase_, row_, plane_, image_, size_;
};

// Of all taps and input channels. Taps a stride apart slide together, unless they are dilated.
inline std::span<const Segment> segments_of(const Geometry& geometry, const Steps& filter,
                                            const TableShape& table, int64_t plane, Arena& scratch) {
  const Axis& width = geometry.axes[2];
  const int64_t tap_step = width.dilation == 1 ? std::min(width.stride, width.taps) : width.taps;
  Segment* const segments = scratch.take<Segment>(geometry.depth());
  Segment* next = segments;
  for (int64_t row = 0; row < geometry.taps(); row += width.taps) {
    for (int64_t first = 0; first < tap_step; ++first) {
      const Range taps{0, ceil_div(width.taps - first, tap_step)};
      for (int64_t parts = ceil_div(taps.end, Segment::most_taps), part = 0; part < parts; ++part) {
        const Range some = taps.part(part, parts);
        const Point tap = geometry.tap(row + first + some.begin * tap_step);
        for (int64_t c = 0; c < geometry.in_channels; ++c) {
          *next++ = {some.size(), table.place(geometry.input_at({}, tap)), c * plane,
                     filter.offset(0, tap, c), tap_step * filter.strides[2]};
        }
      }
    }
  }
  return {segments, next};
}

// Calls run(slide) for each band of lines in the box. The slide's table starts with the window of the box's
// corner.
template <class T>
void for_each_band(Slide<T> slide, const Geometry& geometry, const Box& box, const TableShape& shape,
                   const View<T>& outputs, const auto& run) {
  constexpr int64_t most_lines = 14;
  if (box.pixels() == 0) return;
  const T* const* const table = slide.table;
  const int64_t lines = even_block(box.ranges[1].size(), most_lines);
  slide.width = box.ranges[2].size();
  slide.line_step = geometry.axes[1].stride * shape.row_size();
  slide.output_step = outputs.strides[2];
  slide.output_line_step = outputs.strides[1];
  for (int64_t n = box.outer.begin; n < box.outer.end; ++n) {
    for (int64_t d = box.ranges[0].begin; d < box.ranges[0].end; ++d) {
      for (int64_t h = box.ranges[1].begin; h < box.ranges[1].end; h += lines) {
        const Point first{d, h, box.ranges[2].begin};
        slide.lines = box.ranges[1].piece(h, lines).size();
        slide.table =
            table + shape.row(n - box.outer.begin, (d - box.ranges[0].begin) * geometry.axes[0].stride,
                              (h - box.ranges[1].begin) * geometry.axes[1].stride);
        slide.output = outputs.at(n, first, 0, box.groups.begin);
        run(slide);
      }
    }
  }
}

}  // namespace anydnn::cpu::depthwise
