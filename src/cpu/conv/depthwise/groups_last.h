#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "cpu/conv/depthwise/blocking.h"
#include "cpu/conv/depthwise/slides.h"

namespace anydnn::cpu::depthwise {

// The kernel needs a pixel's groups side by side. Unless they are, a box at a time goes through scratch, as
// one plane of pixels by groups for each channel of a group.
template <class T>
class GroupsLast {
  using Value = std::remove_const_t<T>;

 public:
  // With a pitch of 1 all groups share the input, and the kernel reads single elements.
  // `fills_vectors` says that the kernel will stay within the groups.
  GroupsLast(const View<T>& image, bool fills_vectors, int64_t channels, int64_t most_pixels, int64_t pitch,
             Arena& scratch)
      : image_(image), pitch_(pitch) {
    const bool is_usable =
        pitch == 1 && image.group_stride == 0
            ? image.channel_stride == 1
            : channels == 1 && image.group_stride == 1 && fills_vectors && !is_crowded<T>(image.strides[2]);
    if (is_usable && image.storage == Storage::native) {
      zeros_ = scratch.take<Value>(channels * pitch);
    } else {
      // Each plane ends in a pixel of zeros, which stands for the padding.
      plane_ = spread_stride<Value>((most_pixels + 1) * pitch);
      copy_ = scratch.take<Value>(channels * plane_);
      zeros_ = copy_ + most_pixels * pitch;
    }
    for (int64_t c = 0; c < channels; ++c) std::fill_n(zeros_ + c * plane_, pitch, Value{0});
  }

  bool is_in_place() const { return copy_ == nullptr; }
  // From one channel of a group to the next.
  int64_t plane() const { return plane_; }

  // Where the kernel finds the box.
  View<T> place(const Box& box) const { return is_in_place() ? image_ : View<T>(copy_of(box)); }

  View<T> read(const Gemm<Value>& gemm, const Box& box) const {
    if (!is_in_place()) copy_box(gemm, box, image_, copy_of(box));
    return place(box);
  }

  // Fills a table with the address of each pixel of a window.
  void read_window(const Gemm<Value>& gemm, const Box& window, const Point& image_sizes,
                   const TableShape& shape, const Value** table) const {
    const Box real = window.within(image_sizes);
    const View<T> pixels = read(gemm, real);
    if (real != window) gemm.point(table, shape.row(window.outer.size(), 0, 0), zeros_, 0);
    for (int64_t phase = 0; phase < shape.stride() && real.pixels() > 0; ++phase) {
      const int64_t first = window.ranges[2].begin + phase, step = shape.stride();
      const Range inside =
          steps_inside(first, step, ceil_div(window.ranges[2].size() - phase, step), image_sizes[2]);
      if (inside.empty()) continue;
      real.for_each_row([&](int64_t n, const Point& row) {
        const int64_t place = shape.row(n - window.outer.begin, row[0] - window.ranges[0].begin,
                                        row[1] - window.ranges[1].begin) +
                              phase * shape.per_phase();
        gemm.point(table + place + inside.begin, inside.size(),
                   pixels.at(n, {row[0], row[1], first + inside.begin * step}, 0, window.groups.begin),
                   step * pixels.strides[2]);
      });
    }
  }

 private:
  View<Value> copy_of(const Box& box) const {
    return View<Value>::holding(box, Steps::over_pixels(box, pitch_, plane_, 1), copy_);
  }

  View<T> image_;
  int64_t pitch_, plane_ = 1;
  Value *copy_ = nullptr, *zeros_ = nullptr;
};

}  // namespace anydnn::cpu::depthwise
