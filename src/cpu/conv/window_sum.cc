// The filter gradient of a small filter, without the copy per tap that implicit GEMM makes.
//
// A task goes through boxes of dy, each with its window of x, and the GEMM core reads both as they lie: a row
// of the box is a segment of the sum. The image whose channels fill vectors better is B. If that is dy, each
// weight of a filter is a row of the product, which suits stems; if it is x, each filter is, which suits
// heads.
//
// Takes:  groups whose filters fit the cache. Without workspace, threads share only the groups.
// Loses:  where both images have many channels.

#include <numeric>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/boxes.h"
#include "cpu/conv/filter_gradient.h"

namespace anydnn::cpu {
namespace {

constexpr int64_t most_filter_bytes = 256 << 10, most_depth = 4096;

template <class T>
class WindowSum {
 public:
  WindowSum(const ConvJob& job, const Machine& machine)
      : job_(job),
        gemm_(gemm_for<T>(machine.simd)),
        in_(job.forward.in_channels),
        out_(job.forward.out_channels),
        joined_(job.forward.axes[2].adjacent_taps()),
        dy_is_b_(cycles_per_pixel(true) <= cycles_per_pixel(false)),
        dy_pitch_(dy_is_b_ ? round_up(out_, gemm_.lanes) : out_),
        size_(dy_pitch_ * job.forward.depth()),
        boxes_(job, {real(dy_pitch_) * sizeof(T), real(in_) * sizeof(T), real(machine.l2_bytes) / 4,
                     max_scratch_bytes / 4.0, longest_sum<T>}),
        chunks_(job.groups, size_, boxes_.count(), fits() ? cycles() : 0, job.workspace_budget) {}

  bool fits() const {
    return boxes_.fit() && size_ * static_cast<int64_t>(sizeof(T)) <= 2 * most_filter_bytes;
  }

  Offer offer() const {
    return chunks_.offer(cycles(), [sum = *this](const Call& call) { sum.run(call); });
  }

 private:
  double cycles_per_pixel(bool dy_is_b) const {
    // A narrow tile loads more than it multiplies.
    const auto steps = [&](int64_t rows, int64_t columns) {
      const double vectors = real(ceil_div(columns, gemm_.lanes));
      return std::max({1.06 * real(rows) * vectors / 2,
                       (real(rows) + vectors * real(ceil_div(rows, tile_rows))) * 0.6, 1.2 * vectors, 4.0});
    };
    const Geometry& geometry = job_.forward;
    return dy_is_b ? steps(geometry.depth(), out_)
                   : real(geometry.taps() / joined_) * steps(out_, joined_ * in_) * 1.05;
  }

  double cycles() const {
    constexpr double cycles_per_segment = 8;
    const Box box = boxes_[0];
    const bool in_place =
        job_.has_rows() && job_.groups == 1 && std::ranges::none_of(job_.forward.axes, &Axis::reads_padding);
    const double read = std::min(boxes_.overlap(), real(job_.forward.taps()));
    const double copying = (in_place          ? 1
                            : job_.has_rows() ? 2
                                              : 5) *
                               ((in_place ? read : boxes_.overlap()) * real(in_) + real(dy_pitch_)) /
                               real(gemm_.lanes) +
                           (job_.groups == 1 ? 0
                            : job_.is_large  ? 12
                                             : 4) *
                               boxes_.overlap();
    const double products =
        cycles_per_pixel(dy_is_b_) *
        (1 + cycles_per_segment / 12 / real(box.ranges[2].size()) + 6 / real(box.pixels()));
    return real(job_.groups) *
           (real(job_.forward.pixels()) * (products + copying) + real(boxes_.count()) * 600 + real(size_));
  }

  void run(const Call& call) const {
    chunks_.run(
        gemm_, call,
        [&](int64_t group, Range boxes, T* total, Arena scratch) {
          sum({job_, call, group}, boxes, total, scratch);
        },
        [&](int64_t group, T* total) {
          const FilterGradient<T> gradient(job_, call, group);
          gradient.write(gemm_, gradient.rows_of_dw({0, out_}), sums_view(gradient, total));
        });
  }

  View<T> sums_view(const FilterGradient<T>& gradient, T* sums) const {
    if (!dy_is_b_) return gradient.as_filter(sums);
    View<T> view(Steps::over_pixels(gradient.rows_of_dw({0, 1}), in_ * dy_pitch_, dy_pitch_), sums);
    view.outer_stride = 1;
    return view;
  }

  // B is read in whole vectors, which must be the image's own. A narrow group would crowd a few cache sets.
  bool can_read(const View<const T>& image, int64_t channels, bool is_b, int64_t joined) const {
    if (!image.has_rows() || (job_.groups > 1 && image.strides[2] > 4 * channels)) return false;
    return !is_b || (joined * channels % gemm_.lanes == 0 && (joined == 1 || image.strides[2] == channels));
  }

  void sum(const FilterGradient<T>& gradient, Range own, T* total, Arena scratch) const {
    const Geometry& geometry = job_.forward;
    const Box largest = boxes_[0];
    const int64_t x_size = boxes_.window_of(largest).pixels() * in_ + gemm_.lanes;
    T* const x_room = scratch.take<T>(x_size);
    T* const dy_room = scratch.take<T>(largest.pixels() * dy_pitch_);
    Stages<T> stages(gemm_, own.size(), total, size_, scratch);

    for (int64_t i = own.begin; i < own.end; ++i, stages.advance()) {
      const Box box = boxes_[i].with({0, 1}, {0, out_}),
                window = boxes_.window_of(box).with({0, 1}, {0, in_});
      View<const T> x = gradient.x, dy = gradient.dy;
      if (!can_read(x, in_, !dy_is_b_, joined_) || window.within(input_sizes(geometry)) != window) {
        const auto copy = View<T>::holding(window, Steps::over_pixels(window, in_, 1), x_room);
        copy_window(gemm_, window, input_sizes(geometry), std::exchange(x, copy), copy, x_room,
                    window.pixels() * in_);
      }
      if (!can_read(dy, out_, dy_is_b_, 1)) {
        const auto copy = View<T>::holding(box, Steps::over_pixels(box, dy_pitch_, 1), dy_room);
        copy_box(gemm_, box, std::exchange(dy, copy), copy);
      }

      Fetcher fetcher;
      if (i + 1 < own.end && job_.is_large) {
        fetch_box(fetcher, boxes_.fresh_window_of(i + 1).within(input_sizes(geometry)).with({0, 1}, {0, in_}),
                  gradient.x);
        fetch_box(fetcher, boxes_[i + 1].with({0, 1}, {0, out_}), gradient.dy);
      }
      multiply(box, x, dy, sums_view(gradient, stages.sums()),
               {.beta = stages.beta(), .fetcher = fetcher.or_null()}, scratch);
    }
    stages.finish();
  }

  void multiply(const Box& box, const View<const T>& x, const View<const T>& dy, const View<T>& sums,
                Product<T> product, Arena scratch) const {
    const Geometry& geometry = job_.forward;
    const int64_t x_step = box.ranges[2].size() > 1 ? geometry.axes[2].stride * x.strides[2] : 0,
                  dy_step = dy.strides[2];
    const auto x_under = [&](int64_t tap) {
      return x.at(box.outer.begin, geometry.input_at(box.corner(), geometry.tap(tap)));
    };
    const T* const first_dy = dy.at(box.outer.begin, box.corner());
    const T* const first_x = x_under(0);

    // Rows that continue each other in both images are one segment.
    SegmentStart* const starts = scratch.take<SegmentStart>(box.rows());
    bool is_seamless = true;
    int64_t rows = 0;
    box.for_each_row([&](int64_t n, const Point& pixel) {
      const int64_t in_x = x.at(n, geometry.input_at(pixel, {})) - first_x,
                    in_dy = dy.at(n, pixel) - first_dy;
      is_seamless &=
          in_x == rows * box.ranges[2].size() * x_step && in_dy == rows * box.ranges[2].size() * dy_step;
      starts[rows++] = dy_is_b_ ? SegmentStart{in_x, in_dy} : SegmentStart{in_dy, in_x};
    });
    product.starts = starts;
    product.segments = is_seamless ? 1 : rows;
    product.depth = box.pixels() / product.segments;
    product.rows = dy_is_b_ ? geometry.depth() : out_;
    const T** const a_rows = scratch.take<const T*>(product.rows);
    T** const c_rows = scratch.take<T*>(product.rows);
    product.a_rows = a_rows;
    product.c_rows = c_rows;
    product.a_step = dy_is_b_ ? x_step : dy_step;
    product.b_step = dy_is_b_ ? dy_step : x_step;
    product.columns = dy_is_b_ ? dy_pitch_ : joined_ * in_;
    if (product.fetcher != nullptr)
      product.fetcher->spread_over(gemm_.work(product.rows, product.columns,
                                              box.pixels() * (dy_is_b_ ? 1 : geometry.taps() / joined_)));

    for (int64_t i = 0; i < product.rows; ++i)
      c_rows[i] = sums.at(0, {}) + i * (dy_is_b_ ? dy_pitch_ : geometry.depth());
    if (dy_is_b_) {
      for (int64_t tap = 0; tap < geometry.taps(); ++tap)
        std::iota(a_rows + tap * in_, a_rows + (tap + 1) * in_, x_under(tap));
      product.b = {first_dy, gemm_.panel_width};
      return gemm_.multiply(product);
    }
    std::iota(a_rows, a_rows + out_, first_dy);
    for (int64_t tap = 0; tap < geometry.taps(); tap += joined_) {
      product.b = {x_under(tap), gemm_.panel_width};
      product.c_offset = tap * in_;
      gemm_.multiply(product);
    }
  }

  ConvJob job_;
  Gemm<T> gemm_;
  int64_t in_, out_;
  int64_t joined_;  // taps that read neighbouring pixels
  bool dy_is_b_;
  int64_t dy_pitch_, size_;
  Boxes boxes_;
  ChunkedSum<T> chunks_;
};

template <class T>
Offer offer(const ConvJob& job, const Machine& machine) {
  if (job.is_empty()) return decline("needs an input that is not empty");
  if (job.forward.depth() > most_depth ||
      job.forward.out_channels * job.forward.depth() > most_filter_bytes / static_cast<int64_t>(sizeof(T)))
    return decline("needs a smaller filter");
  const WindowSum<T> sum(job, machine);
  return sum.fits() ? sum.offer() : decline("needs a window that fits the cache");
}

}  // namespace

Offer offer_window_sum(const ConvJob& job, const Machine& machine) {
  return with_compute_type(job.dtype, [&]<class T>(T) { return offer<T>(job, machine); });
}

}  // namespace anydnn::cpu
