// The filter gradient with pixels in the lanes: each weight is the dot product of a plane of dy with one of
// x.
//
// A task sums some filters of one group over a chunk of the boxes. It goes row by row, and so never
// multiplies what lies between the rows of arrangement.h.
//
// Takes:  filters of up to 4096 weights. Without workspace, threads share only the groups and the filters.
// Loses:  on narrow maps, and with many channels on both sides.

#include "cpu/conv/filter_gradient.h"

#include "cpu/conv/algorithms.h"
#include "cpu/conv/planes/cost.h"
#include "cpu/conv/planes/dots.h"
#include "cpu/conv/planes/window.h"

namespace anydnn::cpu {
namespace planes {
namespace {

constexpr int64_t most_depth = 4096, most_sums = 16384;

template <class T>
class DotSums {
 public:
  DotSums(const ConvJob& job, const Machine& machine)
      : job_(job),
        gemm_(gemm_for<T>(machine.simd)),
        dot_(dot_kernel_for<T>(machine.simd)),
        depth_(job.forward.depth()),
        rows_(even_block(job.forward.out_channels, std::min<int64_t>(64, most_sums / depth_))),
        parts_(ceil_div(job.forward.out_channels, rows_)),
        planes_(job, budget(machine), gemm_.lanes),
        chunks_(job.groups * parts_, rows_ * depth_, planes_.boxes.count(),
                planes_.boxes.fit() ? cycles() : 0, job.workspace_budget) {}

  Offer offer() const {
    if (!planes_.boxes.fit()) return decline("needs a window that fits the cache");
    return chunks_.offer(cycles(), [sums = *this](const Call& call) { sums.run(call); });
  }

 private:
  Boxes::Budget budget(const Machine& machine) const {
    // Usually a box is one running sum in each lane, even if the rows fill just over half of their vectors.
    const int64_t filled = std::min(job_.forward.axes[2].output, std::max<int64_t>(1, gemm_.lanes / 2));
    return {.per_position = real(rows_) * sizeof(T),
            .per_window_pixel = real(Arrangement::phases_of(job_) * job_.forward.in_channels) * sizeof(T),
            .wanted = real(machine.l2_bytes) / 4,
            .most = max_scratch_bytes * 0.4,
            .most_positions = longest_sum<T> * filled};
  }

  // Rows that continue each other in both planes are one segment.
  int64_t rows_per_segment(const Box& box) const {
    return box.ranges[2].size() == planes_.steps.strides[1] ? box.ranges[1].size() : 1;
  }

  double cycles() const {
    const Box box = planes_.boxes[0];
    const int64_t joined = rows_per_segment(box), length = joined * box.ranges[2].size();
    const double segments = real(box.rows() / joined), steps = segments * real(ceil_div(length, gemm_.lanes));
    const double rows = real(rows_), depth = real(depth_);
    const double row_tiles = real(ceil_div(rows_, 4)), column_tiles = real(ceil_div(depth_, 5));
    // The loads set the pace, and those of most taps straddle two cache lines.
    double per_box =
        steps * (row_tiles * depth * (job_.forward.taps() > 1 ? 1.4 : 0.5) + column_tiles * rows * 2.1) +
        segments * row_tiles * column_tiles * 2.5 + rows * depth * 4.5 + 400;
    if (!reads_in_place(job_, planes_)) per_box += cycles_to_read(job_, planes_, gemm_.lanes);
    if (!has_usable_planes(job_, job_.written()))
      per_box += cycles_to_move(job_, rows_, segments, length, 1, gemm_.lanes);
    return cycles_to_start + real(job_.groups * parts_) * planes_.boxes.filled() * per_box;
  }

  Range rows_of(int64_t block) const {
    return Range{0, job_.forward.out_channels}.piece(block % parts_ * rows_, rows_);
  }

  void run(const Call& call) const {
    chunks_.run(
        gemm_, call,
        [&](int64_t block, Range boxes, T* total, Arena scratch) {
          sum({job_, call, block / parts_}, rows_of(block), boxes, total, scratch);
        },
        [&](int64_t block, T* total) {
          const FilterGradient<T> gradient(job_, call, block / parts_);
          const Range rows = rows_of(block);
          gradient.write(gemm_, gradient.rows_of_dw(rows),
                         gradient.as_filter(total).moved(-rows.begin * depth_));
        });
  }

  void sum(const FilterGradient<T>& gradient, Range rows, Range own, T* total, Arena scratch) const {
    const Geometry& geometry = job_.forward;
    const Boxes& boxes = planes_.boxes;
    const Range channels{0, geometry.in_channels};
    Window<T> window(gemm_, planes_, gradient.x, channels.size(), scratch);
    const int64_t pitch = spread_stride<T>(boxes[0].pixels());
    T* const dy_room = scratch.take<T>(rows.size() * pitch);
    const T** const a = scratch.take<const T*>(rows.size());
    const T** const b = scratch.take<const T*>(depth_);
    int64_t* const places = scratch.take<int64_t>(geometry.taps());
    for (int64_t tap = 0; tap < geometry.taps(); ++tap)
      places[tap] = planes_.place(geometry, geometry.tap(tap));
    SegmentStart* const starts = scratch.take<SegmentStart>(boxes[0].rows());
    Stages<T> stages(gemm_, own.size() * ceil_div(2 * boxes[0].pixels(), longest_sum<T>), total,
                     rows.size() * depth_, scratch);

    for (int64_t i = own.begin; i < own.end; ++i) {
      const Box box = boxes[i].with({0, 1}, rows);
      const int64_t width = box.ranges[2].size(), joined = rows_per_segment(box);
      const Matrix<const T> x = window.read(box.with({0, 1}, channels), true);
      for (int64_t tap = 0; tap < geometry.taps(); ++tap)
        gemm_.point(b + tap * channels.size(), channels.size(), x.data + places[tap], x.row_stride);

      View<const T> dy = gradient.dy;
      if (dy.storage != Storage::native || (width > 1 && dy.strides[2] != 1) ||
          (joined > 1 && dy.strides[1] != width)) {
        const auto copy = View<T>::holding(box, Steps::over_pixels(box, 1, pitch), dy_room);
        copy_box(gemm_, box, std::exchange(dy, copy), copy);
      }
      gemm_.point(a, rows.size(), dy.at(box.outer.begin, box.corner(), rows.begin), dy.channel_stride);

      SegmentStart* next = starts;
      Box firsts = box.from_origin();
      firsts.ranges[1].end /= joined;
      firsts.for_each_row([&](int64_t n, const Point& row) {
        *next++ = {dy.offset(n, row), planes_.steps.offset(n, row)};
      });

      Fetcher fetcher;
      if (i + 1 < own.end && job_.is_large) {
        window.fetch(fetcher, boxes[i + 1].with({0, 1}, channels));
        fetch_box(fetcher, boxes[i + 1].with({0, 1}, rows), gradient.dy);
        fetcher.spread_over(gemm_.work(rows.size(), joined * width, depth_ * (next - starts)));
      }
      const int64_t at_once =
          even_block(next - starts, longest_sum<T> / ceil_div(joined * width, gemm_.lanes));
      for (const SegmentStart* first = starts; first < next;
           first += std::min(at_once, next - first), stages.advance()) {
        dot_({.a = {a, a + rows.size()},
              .b = {b, b + depth_},
              .segments = {first, first + std::min(at_once, next - first)},
              .length = joined * width,
              .sums = {stages.sums(), depth_},
              .beta = stages.beta(),
              .fetcher = fetcher.or_null()});
      }
    }
    stages.finish();
  }

  ConvJob job_;
  Gemm<T> gemm_;
  DotKernel<T> dot_;
  int64_t depth_, rows_, parts_;
  Arrangement planes_;
  ChunkedSum<T> chunks_;
};

}  // namespace
}  // namespace planes

Offer offer_planes_gradient(const ConvJob& job, const Machine& machine) {
  if (job.is_empty()) return decline("needs an input that is not empty");
  if (job.forward.depth() > planes::most_depth) return decline("needs a smaller filter");
  return with_compute_type(job.dtype, [&]<class T>(T) { return planes::DotSums<T>(job, machine).offer(); });
}

}  // namespace anydnn::cpu
