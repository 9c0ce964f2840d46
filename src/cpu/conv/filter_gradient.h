// What the backward-filter algorithms share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/conv/geometry.h"
#include "cpu/gemm/gemm.h"
#include "cpu/runtime/tasks.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

// One group's dw = alpha * (sum over pixels of dy times the x under each tap) + beta * dw
template <class T>
struct FilterGradient {
  FilterGradient(const Geometry& forward, const Call& call, int64_t group)
      : geometry(forward),
        x(View<const T>(call.tensors[0]).shifted(0, group * forward.in_channels)),
        dy(View<const T>(call.tensors[1]).shifted(0, group * forward.out_channels)),
        dw(View<T>(call.tensors[2]).shifted(group * forward.out_channels, 0)),
        alpha(static_cast<T>(call.scalars.alpha)),
        beta(static_cast<T>(call.scalars.beta)) {}

  // Sums are matrices with a row per output channel, and a column per tap and input channel.
  // Calls visit(tap, channels, column) for each tap's part of some columns, which it counts from 0.
  void for_each_tap(Range columns, const auto& visit) const {
    for (int64_t column = columns.begin; column < columns.end;) {
      const Range channels =
          Range{0, geometry.in_channels}.piece(column % geometry.in_channels, columns.end - column);
      visit(geometry.tap(column / geometry.in_channels), channels, column - columns.begin);
      column += channels.size();
    }
  }

  // A dense matrix of sums, addressed like dw.
  View<T> as_filter(T* sums) const {
    const auto& [depth, height, width] = geometry.axes;
    View<T> view;
    view.data = sums;
    view.outer_stride = geometry.depth();
    view.strides = {height.taps * width.taps * geometry.in_channels, width.taps * geometry.in_channels,
                    geometry.in_channels};
    return view;
  }

  // Blends a finished block of sums into dw.
  void write(const Gemm<T>& gemm, Range rows, Range columns, Matrix<const T> sums) const {
    for_each_tap(columns, [&](const Point& tap, Range channels, int64_t column) {
      gemm.blend(rows.size(), channels.size(), alpha, sums.at(0, column), beta,
                 {dw.at(rows.begin, tap, channels.begin), dw.outer_stride, dw.channel_stride});
    });
  }

  // Adds up `count` dense matrices of sums, in order and into the first, and blends the total into dw.
  void write_total(const Gemm<T>& gemm, T* partials, int64_t count, Executor& executor) const {
    const int64_t columns = geometry.depth(), size = geometry.out_channels * columns;
    const int64_t tasks =
        std::min(geometry.out_channels, task_count(executor, static_cast<double>(count * size)));
    parallel_for(executor, tasks, [&](int64_t task, Arena) {
      constexpr int64_t cached_elements = 4096;
      const Range own_rows = Range{0, geometry.out_channels}.part(task, tasks);
      const int64_t step = ceil_div(cached_elements, columns);
      for (int64_t row = own_rows.begin; row < own_rows.end; row += step) {
        const Range rows = own_rows.piece(row, step);
        T* const total = partials + row * columns;
        for (int64_t i = 1; i < count; ++i)
          gemm.blend(1, rows.size() * columns, 1, {total + i * size}, 1, {total});
        write(gemm, rows, {0, columns}, {total, columns});
      }
    });
  }

  Geometry geometry;
  View<const T> x, dy;
  View<T> dw;
  T alpha, beta;
};

}  // namespace anydnn::cpu
