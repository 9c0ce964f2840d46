// What the backward-filter algorithms share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/conv/chunked_sum.h"
#include "cpu/conv/job.h"
#include "cpu/conv/stages.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {

// dw = alpha * (sum over pixels of dy times the x under each tap) + beta * dw
template <class T>
struct FilterGradient {
  // From that group on.
  FilterGradient(const ConvJob& job, const Call& call, int64_t group = 0)
      : geometry(job.forward),
        x(View<const T>::grouped(call.tensors[job.transposed ? 1 : 0], geometry.in_channels).of_group(group)),
        dy(View<const T>::grouped(call.tensors[job.transposed ? 0 : 1], geometry.out_channels)
               .of_group(group)),
        dw(filter_view<T>(job, call.tensors[2]).of_group(group)),
        alpha(static_cast<T>(call.scalars.alpha)),
        beta(static_cast<T>(call.scalars.beta)),
        is_large(job.is_large) {}

  // For one group, whose filters each become a group with the same x.
  void make_filters_groups() {
    x.group_stride = 0;
    dy.group_stride = dy.channel_stride;
    dw.group_stride = dw.outer_stride;
  }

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

  Box rows_of_dw(Range rows) const { return filter_box(geometry, rows, {0, geometry.in_channels}); }

  // A dense matrix of sums, addressed like dw.
  View<T> as_filter(T* sums) const {
    return {Steps::over_pixels(rows_of_dw({0, 1}), geometry.in_channels, 1), sums};
  }

  void write(const Gemm<T>& gemm, const Box& box, const View<const T>& sums) const {
    blend_box(gemm, box, alpha, sums, beta, dw);
  }

  // Blends a finished block of sums into dw.
  void write(const Gemm<T>& gemm, Range rows, Range columns, Matrix<const T> sums) const {
    for_each_tap(columns, [&](const Point& tap, Range channels, int64_t column) {
      gemm.blend(rows.size(), channels.size(), alpha, sums.at(0, column), beta,
                 {dw.row_from(rows.begin, tap, channels.begin).data, dw.outer_stride, dw.channel_stride,
                  dw.storage});
    });
  }

  // Adds up `count` dense matrices of sums, in order and into the first, and blends the total into dw.
  void write_total(const Gemm<T>& gemm, T* partials, int64_t count, Executor& executor) const {
    const int64_t columns = geometry.depth(), size = geometry.out_channels * columns;
    const int64_t tasks = std::min(geometry.out_channels, task_count(executor, real(count * size)));
    parallel_for(executor, tasks, [&](int64_t task, Arena) {
      constexpr int64_t cached_elements = 4096;
      const Range own_rows = Range{0, geometry.out_channels}.part(task, tasks);
      const int64_t step = ceil_div(cached_elements, columns);
      for (int64_t row = own_rows.begin; row < own_rows.end; row += step) {
        const Range rows = own_rows.piece(row, step);
        T* const total = partials + row * columns;
        for (int64_t i = 1; i < count; ++i)
          gemm.blend(1, rows.size() * columns, 1, {total + i * size}, 1, {total});
        write(gemm, rows_of_dw(rows), as_filter(partials));
      }
    });
  }

  Geometry geometry;
  View<const T> x, dy;
  View<T> dw;
  T alpha, beta;
  bool is_large;  // as in the job
};

}  // namespace anydnn::cpu
