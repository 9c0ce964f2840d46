// With pixels in the lanes, a box of outputs is one long row of a matrix.
//
// The box's window lies in scratch as a plane for each channel, and at a stride for each phase of it. Every
// tap then reads its plane from some offset on, in order. The outputs are spaced like the plane, so those
// between one row's end and the next's start are computed and thrown away.
#pragma once

#include <array>
#include <cstdint>
#include <numeric>

#include "cpu/conv/boxes.h"

namespace anydnn::cpu::planes {

// Along one axis, tap t reads phase t % phases. Pixel i of phase p is input i * step + first + p * dilation.
struct Grid {
  Grid(const Axis& axis, const Reach& reach, bool is_backward)
      : size(is_backward ? axis.output : axis.input),
        step(reach.stride),
        first(reach.first),
        dilation(axis.dilation),
        phases(std::min(axis.taps, step / std::gcd(step, dilation))),
        halo((reach.span - (axis.taps - 1) % phases * dilation) / step) {}

  int64_t size, step, first, dilation, phases;
  int64_t halo;  // how much longer than a box its planes are
};

class Arrangement {
 public:
  // The budget's window pixels are those of one phase. Boxes hold whole multiples of `grain` where they can.
  Arrangement(const ConvJob& job, const Boxes::Budget& budget, int64_t grain)
      : grids(grids_of(job)), boxes(job.forward.batch, reaches_of(job, grids), budget) {
    if (!boxes.fit()) return;
    boxes.align(grain);
    const Box window = boxes.window_of(boxes[0]);
    steps = Steps::over_pixels(window, 1, 0);
    plane = window.pixels();
  }

  static int64_t phases_of(const ConvJob& job) { return phases_of(grids_of(job)); }
  int64_t phases() const { return phases_of(grids); }

  // From a box's first output to just past its last.
  int64_t columns(const Box& box) const {
    return 1 + steps.offset(box.outer.size() - 1,
                            {box.ranges[0].size() - 1, box.ranges[1].size() - 1, box.ranges[2].size() - 1});
  }

  // Where among a channel's planes a tap of one of the job's correlations starts to read.
  int64_t place(const Geometry& geometry, const Point& tap) const {
    int64_t phase = 0, offset = 0;
    for (size_t a = 0; a < 3; ++a) {
      const Grid& grid = grids[a];
      const int64_t distance = geometry.axes[a].input_at(0, tap[a]) - grid.first;
      const int64_t own = grid.phases > 1 ? tap[a] % grid.phases : 0;
      phase = phase * grid.phases + own;
      offset += (grid.step > 1 ? (distance - own * grid.dilation) / grid.step : distance) * steps.strides[a];
    }
    return phase * plane + offset;
  }

  // Whether a box's rows follow each other in the planes as they do in the images.
  bool is_seamless() const { return grids[2].halo == 0 && grids[2].step == 1 && grids[1].step == 1; }

  // Whether a kernel can take some pixels of an image for a plane.
  template <class T>
  bool is_plane(const View<T>& image, const Box& pixels) const {
    bool matches = image.storage == Storage::native &&
                   (pixels.outer.size() == 1 || image.outer_stride == steps.outer_stride);
    for (size_t a = 0; a < 3; ++a)
      matches &= pixels.ranges[a].size() == 1 || image.strides[a] == steps.strides[a];
    return matches;
  }

  // Of memory with a plane every `pitch` elements.
  template <class T>
  View<T> view(const Box& box, int64_t pitch, T* memory) const {
    return View<T>::holding(box, {steps.outer_stride, 0, pitch, steps.strides}, memory);
  }

  std::array<Grid, 3> grids;
  Boxes boxes;
  Steps steps;
  int64_t plane = 0;

 private:
  static std::array<Grid, 3> grids_of(const ConvJob& job) {
    const std::array<Reach, 3> reaches = cpu::reaches_of(job);
    const auto along = [&](size_t a) { return Grid(job.forward.axes[a], reaches[a], job.is_backward()); };
    return {along(0), along(1), along(2)};
  }

  static std::array<Reach, 3> reaches_of(const ConvJob& job, const std::array<Grid, 3>& grids) {
    std::array<Reach, 3> reaches = cpu::reaches_of(job);
    for (size_t a = 0; a < 3; ++a) reaches[a] = {reaches[a].positions, 1, 0, grids[a].halo};
    return reaches;
  }

  static int64_t phases_of(const std::array<Grid, 3>& grids) {
    return grids[0].phases * grids[1].phases * grids[2].phases;
  }
};

}  // namespace anydnn::cpu::planes
