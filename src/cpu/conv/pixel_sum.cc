#include "cpu/conv/pixel_sum.h"

#include <algorithm>

namespace anydnn::cpu {
namespace {

// The largest block of dw, and the pixels packed for it at a time. Together they about fill an L2 cache.
constexpr int64_t most_rows = 256, most_pixels = 256;
template <class T>
constexpr int64_t most_columns = 1024 / sizeof(T);

// The `count` pixels after a run, if `channels` are all that lies in each.
template <class T>
Upcoming pixels_after(const View<const T>& image, const Run& run, int64_t count, int64_t channels) {
  if (image.channel_stride != 1 || image.strides[2] != channels) return {};
  return {image.at(run.image, run.start, 0) + run.length * channels,
          count * channels * static_cast<int64_t>(sizeof(T))};
}

}  // namespace

template <class T>
PixelSum<T>::PixelSum(const Geometry& geometry, int64_t groups, int64_t workspace_budget,
                      const Machine& machine)
    : gemm_(&gemm_for<T>(machine.simd)), geometry_(geometry), groups_(groups) {
  constexpr int64_t enough_tasks = 32, least_chunk_pixels = 768, most_workspace = int64_t{16} << 20;
  const int64_t filter_bytes = groups_ * filter_size() * static_cast<int64_t>(sizeof(T));
  const int64_t budget = std::min(workspace_budget, most_workspace);
  chunks_ = std::max<int64_t>(1, std::min({ceil_div(enough_tasks, groups_ * fewest_blocks().count()),
                                           geometry_.pixels() / least_chunk_pixels, budget / filter_bytes}));
}

template <class T>
int64_t PixelSum<T>::workspace_bytes() const {
  return chunks_ > 1 ? groups_ * chunks_ * filter_size() * static_cast<int64_t>(sizeof(T)) : 0;
}

template <class T>
double PixelSum<T>::cycles() const {
  constexpr double efficiency = 0.93, cycles_per_packed_vector = 4;
  const Blocks blocks = fewest_blocks();
  const int64_t packed_vectors =
      blocks.row_parts * geometry_.taps() * ceil_div(geometry_.in_channels, gemm_->lanes) +
      blocks.column_parts * ceil_div(geometry_.out_channels, gemm_->lanes);
  return static_cast<double>(groups_) * static_cast<double>(geometry_.pixels()) *
         (gemm_->cycles(geometry_.out_channels, geometry_.depth(), 1) / efficiency +
          static_cast<double>(packed_vectors) * cycles_per_packed_vector);
}

template <class T>
void PixelSum<T>::run(const Call& call, int64_t first_group) const {
  const Blocks blocks = blocks_for(*call.executor);
  T* const partials = reinterpret_cast<T*>(call.workspace);
  parallel_for(*call.executor, groups_ * chunks_ * blocks.count(), [&](int64_t task, Arena scratch) {
    const int64_t block = task % blocks.count(), partial = task / blocks.count();
    const Range rows = Range{0, geometry_.out_channels}.part(block / blocks.column_parts, blocks.row_parts);
    const Range columns = Range{0, geometry_.depth()}.part(block % blocks.column_parts, blocks.column_parts,
                                                           gemm_->panel_width);
    FilterGradient<T> gradient(geometry_, call, first_group + partial / chunks_);
    join_axes(gradient.geometry, gradient.x.outer_stride, gradient.x.strides, gradient.dy.outer_stride,
              gradient.dy.strides);
    const Matrix<const T> sums =
        sum(gradient, Range{0, geometry_.pixels()}.part(partial % chunks_, chunks_), rows, columns, scratch);
    if (chunks_ == 1) return gradient.write(*gemm_, rows, columns, sums);
    const Matrix<T> to{partials + partial * filter_size(), geometry_.depth()};
    gemm_->copy(rows.size(), columns.size(), sums, to.at(rows.begin, columns.begin));
  });
  for (int64_t group = 0; group < groups_ && chunks_ > 1; ++group) {
    FilterGradient<T>(geometry_, call, first_group + group)
        .write_total(*gemm_, partials + group * chunks_ * filter_size(), chunks_, *call.executor);
  }
}

template <class T>
auto PixelSum<T>::fewest_blocks() const -> Blocks {
  return {ceil_div(geometry_.out_channels, most_rows), ceil_div(geometry_.depth(), most_columns<T>)};
}

// Smaller blocks pack more, so they are cut only as far as the threads need.
template <class T>
auto PixelSum<T>::blocks_for(const Executor& executor) const -> Blocks {
  const int64_t wanted = std::min<int64_t>(task_count(executor, cycles()), int64_t{2} * executor.threads());
  Blocks blocks = fewest_blocks();
  while (groups_ * chunks_ * blocks.count() < wanted) {
    const int64_t rows = geometry_.out_channels / blocks.row_parts,
                  columns = geometry_.depth() / blocks.column_parts;
    const bool has_rows = rows >= 4 * tile_rows, has_columns = columns >= 2 * gemm_->panel_width;
    if (!has_rows && !has_columns) break;
    (has_rows && (rows > columns || !has_columns) ? blocks.row_parts : blocks.column_parts) *= 2;
  }
  return blocks;
}

// One block of sums, in scratch.
template <class T>
Matrix<const T> PixelSum<T>::sum(const FilterGradient<T>& gradient, Range pixels, Range rows, Range columns,
                                 Arena scratch) const {
  const Gemm<T>& gemm = *gemm_;
  const int64_t step = even_block(pixels.size(), most_pixels, 16),
                steps = std::max<int64_t>(1, ceil_div(pixels.size(), step));
  const int64_t steps_per_stage = terms_per_stage(steps);
  const auto take_matrix = [&](int64_t width) {
    return Matrix<T>{scratch.take<T>(rows.size() * spread_stride<T>(width)), spread_stride<T>(width)};
  };
  const Matrix<T> stage = take_matrix(columns.size()), dy = take_matrix(step);
  const int64_t panel_stride = spread_stride<T>(step * gemm.panel_width);
  const Panels<T> x{scratch.take<T>(ceil_div(columns.size(), gemm.panel_width) * panel_stride), panel_stride};
  Run* const runs = scratch.take<Run>(step);
  T* const zeros = scratch.take<T>(columns.size());
  std::fill_n(zeros, columns.size(), T{0});
  const T** const a_rows = scratch.take<const T*>(rows.size());
  T** const c_rows = scratch.take<T*>(rows.size());
  for (int64_t i = 0; i < rows.size(); ++i) {
    a_rows[i] = dy.at(i, 0).data;
    c_rows[i] = stage.at(i, 0).data;
  }
  const Matrix<T> total = steps > steps_per_stage ? take_matrix(columns.size()) : stage;

  for (int64_t i = 0; i < steps; ++i) {
    const Range some = pixels.piece(pixels.begin + i * step, step);
    Upcoming next_dy, next_x;
    if (!some.empty()) {
      const std::span<const Run> packed = runs_of(gradient.geometry, some, runs);
      pack(gradient, packed, rows, columns, dy, x, zeros);
      next_dy = pixels_after(gradient.dy, packed.back(), step, rows.size());
      if (gradient.geometry.axes[2].is_pointwise() &&
          gradient.geometry.pixels() == gradient.geometry.axes[2].output) {
        next_x = pixels_after(gradient.x, packed.back(), step, columns.size());
      }
    }
    gemm.multiply({.rows = rows.size(),
                   .columns = columns.size(),
                   .depth = some.size(),
                   .a_rows = a_rows,
                   .b = {x.data, x.panel_stride},
                   .b_step = gemm.panel_width,
                   .c_rows = c_rows,
                   .beta = i % steps_per_stage == 0 ? T{0} : T{1},
                   .upcoming = {next_dy, next_x}});
    if (steps > steps_per_stage && ((i + 1) % steps_per_stage == 0 || i + 1 == steps)) {
      gemm.blend(rows.size(), columns.size(), 1, stage, i < steps_per_stage ? 0 : 1, total);
    }
  }
  return total;
}

template <class T>
void PixelSum<T>::pack(const FilterGradient<T>& gradient, std::span<const Run> runs, Range rows,
                       Range columns, Matrix<T> dy, Panels<T> x, const T* zeros) const {
  const Gemm<T>& gemm = *gemm_;
  int64_t pixel = 0;
  for (const Run& run : runs) {
    gemm.copy(run.length, rows.size(), gradient.dy.row_from(run.image, run.start, rows.begin),
              dy.at(0, pixel).transposed());
    pixel += run.length;
  }
  gradient.for_each_tap(columns, [&](const Point& tap, Range channels, int64_t column) {
    const auto inside = [&](int64_t row, int64_t count, Matrix<const T> from) {
      gemm.pack(count, channels.size(), from, {x.data + row * gemm.panel_width, x.panel_stride}, column);
    };
    walk_tap(gradient.geometry, gradient.x, runs, tap, channels.begin, inside,
             [&](int64_t row, int64_t count) {
               inside(row, count, {zeros, 0});
             });
  });
}

template class PixelSum<float>;
template class PixelSum<double>;

}  // namespace anydnn::cpu
