#include "cpu/conv/pixel_sum.h"

#include <algorithm>

#include "cpu/conv/algorithms.h"

namespace anydnn::cpu {
namespace {

// The largest block of dw, and the pixels packed for it at a time. Together they about fill an L2 cache.
constexpr int64_t most_rows = 256, most_columns = 256;
template <class T>
constexpr int64_t most_pixels = 1024 / sizeof(T);

bool is_evenly_spaced(const Steps& image, std::span<const Run> runs) {
  const auto leaves_gap = [&](const Run& run, const Run& next) {
    return image.offset(run.image, run.start) + run.length * image.strides[2] !=
           image.offset(next.image, next.start);
  };
  return std::ranges::adjacent_find(runs, leaves_gap) == runs.end();
}

// Into a matrix of pixels by channels.
template <class T>
void gather_dy(const Gemm<T>& gemm, const FilterGradient<T>& gradient, std::span<const Run> runs,
               Range channels, Stored<T> to) {
  for (const Run& run : runs) {
    gemm.copy(run.length, channels.size(), gradient.dy.row_from(run.image, run.start, channels.begin), to);
    to = to.at(run.length, 0);
  }
}

// Calls visit(row, rows, column, columns, source) for each part of the matrix of pixels by taps and channels.
template <class T>
void gather_x(const FilterGradient<T>& gradient, std::span<const Run> runs, Range columns,
              const Stored<const T>& zeros, const auto& visit) {
  gradient.for_each_tap(columns, [&](const Point& tap, Range channels, int64_t column) {
    walk_tap(
        gradient.geometry, gradient.x, runs, tap, channels.begin,
        [&](int64_t row, int64_t count, const Stored<const T>& from) {
          visit(row, count, column, channels.size(), from);
        },
        [&](int64_t row, int64_t count) { visit(row, count, column, channels.size(), zeros); });
  });
}

// Of x, what the last tap reads; the others' pixels are mostly in cache.
template <class T>
void fetch(Fetcher& fetcher, const FilterGradient<T>& gradient, std::span<const Run> runs, Range rows,
           Range columns) {
  const int64_t channels = gradient.geometry.in_channels;
  const Range last_tap{std::max(columns.begin, round_down(columns.end - 1, channels)), columns.end};
  for (const Run& run : runs) fetch_box(fetcher, box_of(run, rows), gradient.dy);
  gather_x<T>(gradient, runs, last_tap, {},
              [&](int64_t, int64_t count, int64_t, int64_t width, const Stored<const T>& from) {
                if (from.data != nullptr) fetcher.add(count, width, from);
              });
}

}  // namespace

template <class T>
PixelSum<T>::PixelSum(const ConvJob& job, const Machine& machine)
    : job_(job), gemm_(gemm_for<T>(machine.simd)), pairs_(pairs_for<T>(job.dtype, machine.simd)) {
  constexpr int64_t enough_tasks = 16, least_chunk_pixels = 1536, most_workspace = int64_t{16} << 20;
  const int64_t filter_bytes = job_.groups * filter_size() * static_cast<int64_t>(sizeof(T));
  const int64_t budget = std::min(job.workspace_budget, most_workspace);
  chunks_ =
      std::max<int64_t>(1, std::min({ceil_div(enough_tasks, job_.groups * fewest_blocks().count()),
                                     job_.forward.pixels() / least_chunk_pixels, budget / filter_bytes}));
}

template <class T>
int64_t PixelSum<T>::workspace_bytes() const {
  return chunks_ > 1 ? job_.groups * chunks_ * filter_size() * static_cast<int64_t>(sizeof(T)) : 0;
}

template <class T>
double PixelSum<T>::cycles() const {
  constexpr double efficiency = 0.93, cycles_per_packed_vector = 4;
  const Blocks blocks = fewest_blocks();
  const int64_t packed_vectors =
      blocks.row_parts * job_.forward.taps() * ceil_div(job_.forward.in_channels, gemm_.lanes) +
      blocks.column_parts * ceil_div(job_.forward.out_channels, gemm_.lanes);
  return static_cast<double>(job_.groups) * static_cast<double>(job_.forward.pixels()) *
         (gemm_.cycles(job_.forward.out_channels, job_.forward.depth(), 1) / efficiency /
              (pairs_ != nullptr ? 2 : 1) +
          static_cast<double>(packed_vectors) * cycles_per_packed_vector *
              (job_.groups > 1 && job_.is_large ? 4 : 1));
}

template <class T>
void PixelSum<T>::run(const Call& call, int64_t first_group) const {
  const Blocks blocks = blocks_for(*call.executor);
  T* const partials = reinterpret_cast<T*>(call.workspace);
  parallel_for(*call.executor, job_.groups * chunks_ * blocks.count(), [&](int64_t task, Arena scratch) {
    const int64_t block = task % blocks.count(), partial = task / blocks.count();
    const Range rows =
        Range{0, job_.forward.out_channels}.part(block / blocks.column_parts, blocks.row_parts);
    const Range columns = Range{0, job_.forward.depth()}.part(block % blocks.column_parts,
                                                              blocks.column_parts, gemm_.panel_width);
    FilterGradient<T> gradient(job_, call, first_group + partial / chunks_);
    join_axes(gradient.geometry, {&gradient.x, &gradient.dy});
    const Matrix<const T> sums = sum(
        gradient, Range{0, job_.forward.pixels()}.part(partial % chunks_, chunks_), rows, columns, scratch);
    if (chunks_ == 1) return gradient.write(gemm_, rows, columns, sums);
    const Matrix<T> to{partials + partial * filter_size(), job_.forward.depth()};
    gemm_.copy(rows.size(), columns.size(), sums, to.at(rows.begin, columns.begin));
  });
  for (int64_t group = 0; group < job_.groups && chunks_ > 1; ++group) {
    FilterGradient<T>(job_, call, first_group + group)
        .write_total(gemm_, partials + group * chunks_ * filter_size(), chunks_, *call.executor);
  }
}

template <class T>
auto PixelSum<T>::fewest_blocks() const -> Blocks {
  return {ceil_div(job_.forward.out_channels, most_rows), ceil_div(job_.forward.depth(), most_columns)};
}

// Smaller blocks pack more, so they are cut only as far as the threads need.
template <class T>
auto PixelSum<T>::blocks_for(const Executor& executor) const -> Blocks {
  const int64_t wanted = std::min<int64_t>(task_count(executor, cycles()), int64_t{2} * executor.threads());
  Blocks blocks = fewest_blocks();
  while (job_.groups * chunks_ * blocks.count() < wanted) {
    const int64_t rows = job_.forward.out_channels / blocks.row_parts,
                  columns = job_.forward.depth() / blocks.column_parts;
    const bool has_rows = rows >= 4 * tile_rows, has_columns = columns >= 2 * gemm_.panel_width;
    if (!has_rows && !has_columns) break;
    (has_rows && (rows > columns || !has_columns) ? blocks.row_parts : blocks.column_parts) *= 2;
  }
  return blocks;
}

// One block of sums, in scratch.
template <class T>
Matrix<const T> PixelSum<T>::sum(const FilterGradient<T>& gradient, Range pixels, Range rows, Range columns,
                                 Arena scratch) const {
  const int64_t per_row = pairs_ != nullptr ? 2 : 1, width = gemm_.panel_width;
  const int64_t step = even_block(pixels.size(), most_pixels<T> * per_row, 16), depth = step / per_row;
  const int64_t pitch = spread_stride<T>(columns.size()), panel_stride = spread_stride<T>(depth * width);
  T* const total = scratch.take<T>(rows.size() * pitch);
  Stages<T> stages(gemm_, ceil_div(pixels.size(), step), total, rows.size() * pitch, scratch);

  // Each row of dy is a panel of its own, unless pairs have to be made, which come in panels like those of x.
  const Panels<T> x{scratch.take<T>(ceil_div(columns.size(), width) * panel_stride), panel_stride};
  const int64_t dy_width = pairs_ != nullptr ? width : 1, dy_stride = spread_stride<T>(depth * dy_width);
  const Panels<T> dy{scratch.take<T>(ceil_div(rows.size(), dy_width) * dy_stride), dy_stride};
  const T** const a_rows = scratch.take<const T*>(rows.size());
  T** const c_rows = scratch.take<T*>(rows.size());
  for (int64_t i = 0; i < rows.size(); ++i) {
    a_rows[i] = dy.data + i / dy_width * dy_stride + i % dy_width;
    c_rows[i] = stages.sums() + i * pitch;
  }

  Run* const room = scratch.take<Run>(step);
  std::span<const Run> runs =
      pixels.empty() ? std::span<Run>() : runs_of(gradient.geometry, pixels.piece(pixels.begin, step), room);
  for (int64_t first = pixels.begin; first < pixels.end; first += step, stages.advance()) {
    Matrix<const T> a{dy.data, dy_stride, dy_width};
    if (pairs_ != nullptr) {
      pack_pairs(gradient, runs, rows, columns, dy, x, scratch);
    } else {
      a = pack(gradient, runs, rows, columns, dy, x, scratch);
      gemm_.point(a_rows, rows.size(), a.data, a.row_stride);
    }
    Fetcher fetcher;
    if (first + step < pixels.end) {
      runs = runs_of(gradient.geometry, pixels.piece(first + step, step), room);
      if (job_.is_large) fetch(fetcher, gradient, runs, rows, columns);
    }
    fetcher.spread_over(gemm_.work(rows.size(), columns.size(), depth));
    (pairs_ != nullptr ? pairs_->multiply
                       : gemm_.multiply)({.rows = rows.size(),
                                          .columns = columns.size(),
                                          .depth = ceil_div(pixels.piece(first, step).size(), per_row),
                                          .a_rows = a_rows,
                                          .a_step = a.column_stride,
                                          .b = {x.data, x.panel_stride},
                                          .b_step = width,
                                          .c_rows = c_rows,
                                          .beta = stages.beta(),
                                          .fetcher = fetcher.or_null()});
  }
  stages.finish();
  return {total, pitch};
}

template <class T>
Matrix<const T> PixelSum<T>::pack(const FilterGradient<T>& gradient, std::span<const Run> runs, Range rows,
                                  Range columns, Panels<T> dy, Panels<T> x, Arena scratch) const {
  T* const zeros = scratch.take<T>(columns.size());
  std::fill_n(zeros, columns.size(), T{0});
  gather_x<T>(gradient, runs, columns, {zeros},
              [&](int64_t row, int64_t count, int64_t column, int64_t channels, const Stored<const T>& from) {
                gemm_.pack(count, channels, from, {x.data + row * gemm_.panel_width, x.panel_stride}, column);
              });
  if (gradient.dy.storage == Storage::native && is_evenly_spaced(gradient.dy, runs)) {
    return gradient.dy.row_from(runs[0].image, runs[0].start, rows.begin).matrix().transposed();
  }
  gather_dy<T>(gemm_, gradient, runs, rows, {dy.data, 1, dy.panel_stride});
  return {dy.data, dy.panel_stride};
}

// Pixels pair up across runs, so unless there is just one they are gathered first.
template <class T>
void PixelSum<T>::pack_pairs(const FilterGradient<T>& gradient, std::span<const Run> runs, Range rows,
                             Range columns, Panels<T> dy, Panels<T> x, Arena scratch) const {
  int64_t pixels = 0;
  for (const Run& run : runs) pixels += run.length;
  const int64_t pitch = spread_stride<uint16_t>(std::max(rows.size(), columns.size()));
  const Stored<T> gathered{reinterpret_cast<std::byte*>(scratch.take<uint16_t>((pixels + 1) * pitch)), pitch,
                           1, Storage::bf16};
  const Stored<T> zeros{gathered.at(pixels, 0).data, 0, 1, Storage::bf16};
  std::fill_n(zeros.template matrix<uint16_t>().data, pitch, 0);

  const Stored<const T> first_dy = gradient.dy.row_from(runs[0].image, runs[0].start, rows.begin);
  if (runs.size() == 1 && first_dy.column_stride == 1) {
    pairs_->pack(pixels, rows.size(), first_dy, dy, gemm_);
  } else {
    gather_dy(gemm_, gradient, runs, rows, gathered);
    pairs_->pack(pixels, rows.size(), gathered, dy, gemm_);
  }
  Stored<const T> source = gathered;
  gather_x<T>(gradient, runs, columns, zeros,
              [&](int64_t row, int64_t count, int64_t column, int64_t channels, const Stored<const T>& from) {
                const bool is_all = count == pixels && channels == columns.size() && from.column_stride == 1;
                is_all ? void(source = from) : gemm_.copy(count, channels, from, gathered.at(row, column));
              });
  pairs_->pack(pixels, columns.size(), source, x, gemm_);
}

template class PixelSum<float>;
template class PixelSum<double>;

Offer offer_pixel_sum(const ConvJob& job, const Machine& machine) {
  return with_compute_type(job.dtype, [&]<class T>(T) {
    const PixelSum<T> sum(job, machine);
    return Offer{.detail = sum.chunks() > 1 ? fmt::format("{} chunks of pixels", sum.chunks()) : "",
                 .seconds = sum.cycles() / Machine::cycles_per_second,
                 .workspace_bytes = static_cast<size_t>(sum.workspace_bytes()),
                 .run = [sum](const Call& call) { sum.run(call, 0); }};
  });
}

}  // namespace anydnn::cpu
