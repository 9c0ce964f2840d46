#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/conv/planes/arrangement.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu::planes {

// The planes under one box after another. Boxes name their group and channels.
template <class T>
class Window {
 public:
  Window(const Gemm<T>& gemm, const Arrangement& planes, const View<const T>& image, int64_t channels,
         Arena& scratch)
      : gemm_(gemm),
        planes_(planes),
        image_(image),
        pitch_(spread_stride<T>(planes.phases() * planes.plane)),
        size_(channels * pitch_),
        room_(scratch.take<T>(size_ + gemm.lanes)) {}

  // With a row for each channel. A copy can be read a vector beyond its end, and the image itself cannot.
  // What only discarded outputs read is left dirty.
  Matrix<const T> read(const Box& box, bool may_stay) {
    if (may_stay && planes_.phases() == 1) {
      const Part part = part_of(box, {});
      if (part.real == planes_.boxes.window_of(box) && planes_.is_plane(part.image, part.real))
        return {part.image.at(0, {}) + part.image.offset(part.real), image_.channel_stride};
    }
    if (box != copied_) copy(box);
    return {room_, pitch_};
  }

  void fetch(Fetcher& fetcher, const Box& box) const {
    const Part part = part_of(box, {});
    if (planes_.phases() == 1) return fetch_box(fetcher, part.real, part.image);
    Box reached = planes_.boxes.window_of(box);
    for (size_t a = 0; a < 3; ++a) {
      const Grid& grid = planes_.grids[a];
      Range& range = reached.ranges[a];
      range = {range.begin * grid.step + grid.first, range.end * grid.step + grid.first};
    }
    fetch_box(fetcher, reached.within({planes_.grids[0].size, planes_.grids[1].size, planes_.grids[2].size}),
              image_);
  }

 private:
  // The pixels of one phase that are not padding, and the image in their coordinates.
  struct Part {
    Box real;
    View<const T> image;
  };

  Part part_of(const Box& box, const Point& phase) const {
    Part part{planes_.boxes.window_of(box), image_};
    int64_t offset = 0;
    for (size_t a = 0; a < 3; ++a) {
      const Grid& grid = planes_.grids[a];
      Range& range = part.real.ranges[a];
      const int64_t first = range.begin * grid.step + grid.first + phase[a] * grid.dilation;
      const Range inside = steps_inside(first, grid.step, range.size(), grid.size);
      range = {range.begin + inside.begin, range.begin + inside.end};
      if (inside.empty()) return part;
      part.image.strides[a] *= inside.size() > 1 ? grid.step : 0;
      offset += (first + inside.begin * grid.step) * image_.strides[a] - range.begin * part.image.strides[a];
    }
    part.image = part.image.moved(offset);
    return part;
  }

  void copy(const Box& box) {
    const Box window = planes_.boxes.window_of(box);
    const auto& [depth, height, width] = planes_.grids;
    const auto for_each_part = [&](const auto& visit) {
      T* plane = room_;
      for (Point phase{}; phase[0] < depth.phases; ++phase[0]) {
        for (phase[1] = 0; phase[1] < height.phases; ++phase[1]) {
          for (phase[2] = 0; phase[2] < width.phases; ++phase[2], plane += planes_.plane)
            visit(part_of(box, phase), plane);
        }
      }
    };
    // The same pixels of another image or channel leave the same zeros in place.
    if (box.ranges != copied_.ranges) {
      bool has_padding = false;
      for_each_part([&](const Part& part, T*) { has_padding |= part.real != window; });
      if (has_padding) std::fill_n(room_, size_, T{0});
    }
    for_each_part([&](const Part& part, T* plane) {
      copy_box(gemm_, part.real, part.image, planes_.view(window, pitch_, plane));
    });
    copied_ = box;
  }

  const Gemm<T>& gemm_;
  const Arrangement& planes_;
  View<const T> image_;
  int64_t pitch_, size_;
  T* room_;
  Box copied_{.ranges = {}};
};

}  // namespace anydnn::cpu::planes
