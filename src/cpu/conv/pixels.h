// Output pixels as the rows of a matrix, and the input that each filter tap lays over them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "cpu/conv/view.h"

namespace anydnn::cpu {

// Output pixels that follow each other along the width.
struct Run {
  int64_t image;
  Point start;
  int64_t length;
};

inline Box box_of(const Run& run, Range channels) {
  const auto [d, h, w] = run.start;
  return {{run.image, run.image + 1}, {{{d, d + 1}, {h, h + 1}, {w, w + run.length}}}, {0, 1}, channels};
}

// Cuts a range of the output's pixels, numbered in row-major order, into runs. `runs` has room for one each.
inline std::span<Run> runs_of(const Geometry& geometry, Range pixels, Run* runs) {
  const auto& [depth, height, width] = geometry.axes;
  const int64_t row = pixels.begin / width.output, plane = row / height.output;
  Run next{plane / depth.output, {plane % depth.output, row % height.output, pixels.begin % width.output}, 0};
  size_t count = 0;
  for (int64_t left = pixels.size(); left > 0; left -= next.length) {
    next.length = std::min(left, width.output - next.start[2]);
    runs[count++] = next;
    next.start[2] = 0;
    if (++next.start[1] < height.output) continue;
    next.start[1] = 0;
    if (++next.start[0] < depth.output) continue;
    next.start[0] = 0;
    ++next.image;
  }
  return {runs, count};
}

// Walks the input under one tap, for the pixels of `runs` counted as rows from 0. Each stretch of rows goes
// to inside(first_row, rows, pixels by channels) or, where the tap is over padding, to outside(first_row,
// rows).
template <class T>
void walk_tap(const Geometry& geometry, const View<const T>& input, std::span<const Run> runs,
              const Point& tap, int64_t first_channel, const auto& inside, const auto& outside) {
  const auto& [depth, height, width] = geometry.axes;
  const Range real = width.outputs_inside(tap[2]);
  int64_t row = 0;
  for (const Run& run : runs) {
    const int64_t d = depth.input_at(run.start[0], tap[0]), h = height.input_at(run.start[1], tap[1]);
    const int64_t start = run.start[2], stop = start + run.length;
    const Range part{std::max(start, real.begin), std::min(stop, real.end)};
    if (part.empty() || !depth.holds(d) || !height.holds(h)) {
      outside(row, run.length);
    } else {
      if (part.begin > start) outside(row, part.begin - start);
      inside(row + part.begin - start, part.size(),
             input.row_from(run.image, {d, h, width.input_at(part.begin, tap[2])}, first_channel,
                            part.size() > 1 ? width.stride : 0));
      if (part.end < stop) outside(row + part.end - start, stop - part.end);
    }
    row += run.length;
  }
}

}  // namespace anydnn::cpu
