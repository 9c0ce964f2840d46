// For outputs of too few channels to fill a vector: the taps join them as columns of the product.
//
// Each input pixel is multiplied by the whole filter, and the results are added to the outputs that its taps
// reach. With channels last, those of one row of taps lie side by side. A task gathers a box of the output in
// scratch, and repeats the products of the few input rows that it shares with the next.
//
// Takes:  the forward direction at stride 1, and backward data at any, without workspace.
// Loses:  once the output's channels fill most of a vector, and with very few input channels.

#include "cpu/conv/algorithms.h"
#include "cpu/conv/boxes.h"
#include "cpu/conv/correlation.h"

namespace anydnn::cpu {
namespace {

constexpr int64_t most_outputs = 32, most_filter_bytes = 768 << 10;

template <class T>
class Spreader {
 public:
  Spreader(const ConvJob& job, const Machine& machine)
      : job_(job),
        gemm_(gemm_for<T>(machine.simd)),
        in_(job.summed()),
        out_(job.written()),
        axes_(job.forward.axes),
        joined_(axes_[2].adjacent_taps()),
        columns_(job.forward.taps() * out_),
        strip_(std::clamp<int64_t>(
            round_down(strip_bytes / std::max(columns_, in_ / 4) / element_bytes<T>(Storage::native), 24), 24,
            240)),
        boxes_(job, {0, sum_bytes_per_pixel(), real(machine.l2_bytes) * 0.6, max_scratch_bytes / 3.0,
                     positions_per_task()}) {
    // At stride 1 the forward pass is backward data with the filter reversed.
    for (Axis& axis : axes_) {
      if (!job.is_backward())
        axis = {axis.output, axis.input,    axis.taps,
                1,           axis.dilation, (axis.taps - 1) * axis.dilation - axis.padding};
    }
  }

  bool fits() const { return boxes_.fit(); }

  double cycles() const {
    const Box box = boxes_[0], window = boxes_.window_of(box);
    double pixels = real(job_.groups * job_.forward.batch);
    for (size_t a = 0; a < 3; ++a) {
      const int64_t cuts = ceil_div(reaches_of(job_)[a].positions, box.ranges[a].size()) - 1;
      pixels *= real(axes_[a].output + cuts * (window.ranges[a].size() - box.ranges[a].size()));
    }
    const double calls = real(job_.forward.taps() / joined_ * ceil_div(gemm_.lanes, axes_[2].stride * out_)) /
                         real(std::min(strip_, axes_[2].output));
    const double outputs =
        real(job_.groups * job_.forward.batch * axes_[0].input * axes_[1].input * axes_[2].input * out_);
    return pixels * (cycles_per_pixel() + calls * 12 + 250 / real(axes_[2].output)) +
           outputs * (job_.layout == Layout::nchw && out_ > 1 ? 1 : 0.3) +
           real(job_.groups) * (real(boxes_.count()) * 800 + real(columns_ * in_));
  }

  void run(const Call& call) const {
    // Only cuts along the width change the order of a sum.
    const int64_t wanted = task_count(*call.executor, cycles());
    const Boxes boxes =
        boxes_.at_least(ceil_div(std::min<int64_t>(wanted, call.executor->threads()), job_.groups));
    const Range items{0, job_.groups * boxes.count()};
    const int64_t tasks = std::min(items.size(), wanted);
    parallel_for(*call.executor, tasks, [&](int64_t task, Arena scratch) {
      for (Range left = items.part(task, tasks); !left.empty();) {
        const Range own = Range{0, boxes.count()}.piece(left.begin % boxes.count(), left.size());
        run_boxes(whole_correlation<T>(job_, call).of_group(left.begin / boxes.count()), boxes, own, scratch);
        left.begin += own.size();
      }
    });
  }

 private:
  // The products of a strip of pixels should still be in L1 when they are added.
  static constexpr int64_t strip_bytes = 20 << 10;

  double cycles_per_pixel() const {
    const double vectors = real(ceil_div(columns_, gemm_.lanes)),
                 additions = real(job_.forward.taps() / joined_ * ceil_div(joined_ * out_, gemm_.lanes));
    return vectors * (real(in_) * (vectors == 1 ? 0.62 : 0.54) + 1.5) +
           additions * (job_.is_backward() ? 3.5 : 4.5) +
           (job_.has_rows() ? 0 : 5 * real(in_) / real(gemm_.lanes));
  }

  // An upper bound for each pixel of a window, since its taps widen the sums by up to its own width.
  double sum_bytes_per_pixel() const {
    return 2 * real(axes_[0].stride) * real(axes_[1].stride) * real(axes_[2].stride) * real(out_) * sizeof(T);
  }

  // Boxes that are cut along the width order a sum differently, so those cuts must not follow the batch.
  int64_t positions_per_task() const {
    ConvJob judged = job_;
    if (job_.math == Math::strict) judged.forward.batch = strict_batch;
    const Point inputs = job_.is_backward() ? output_sizes(judged.forward) : input_sizes(judged.forward);
    const std::array<Reach, 3> reaches = reaches_of(job_);
    const double rows = reaches[1].positions > 1 ? real(reaches[2].positions) * real(1 + 12 * reaches[1].span)
                                                 : real(12 * reaches[2].span);
    const auto thick = static_cast<int64_t>(std::min(rows * real(1 + 4 * reaches[0].span), real(max_step)));
    const double pixels = real(judged.forward.batch * inputs[0] * inputs[1] * inputs[2]);
    return std::max(thick, cpu::positions_per_task(judged, pixels * cycles_per_pixel()));
  }

  // The outputs, widened to all that the window's taps reach.
  Box sums_of(Box outputs, const Box& window) const {
    Range& width = outputs.ranges[2];
    width = {std::min(width.begin, axes_[2].input_at(window.ranges[2].begin, 0)),
             std::max(width.end, axes_[2].input_at(window.ranges[2].end - 1, axes_[2].taps - 1) + 1)};
    return outputs;
  }

  Panels<const T> pack_filter(const View<const T>& filter, Arena& scratch) const {
    const int64_t panel_stride = spread_stride<T>(in_ * gemm_.panel_width),
                  size = ceil_div(columns_, gemm_.panel_width) * panel_stride;
    T* const panels = scratch.take<T>(size);
    std::fill_n(panels + size - panel_stride, panel_stride, T{0});
    const Point taps = tap_counts(job_.forward);
    const View<const T> spread =
        job_.is_backward() ? filter
                           : filter.sampled({taps[0] - 1, taps[1] - 1, taps[2] - 1}, {-1, -1, -1}, taps);
    // In the order of the columns first, a few channels at a time.
    constexpr int64_t channels_at_once = 16;
    Arena rest = scratch;
    T* const rows = rest.take<T>(std::min(in_, channels_at_once) * columns_);
    for (int64_t first = 0; first < in_; first += channels_at_once) {
      const Box box = filter_box(job_.forward, {0, out_}, Range{0, in_}.piece(first, channels_at_once));
      Steps steps = Steps::over_pixels(box, out_, columns_);
      steps.outer_stride = 1;
      copy_box(gemm_, box, spread, View<T>::holding(box, steps, rows));
      gemm_.pack(box.channels.size(), columns_, {rows, columns_},
                 {panels + first * gemm_.panel_width, panel_stride}, 0);
    }
    return {panels, panel_stride};
  }

  void run_boxes(const Correlation<T>& c, const Boxes& boxes, Range own, Arena scratch) const {
    const Panels<const T> filter = pack_filter(c.filter, scratch);
    const Affine<T> affine = c.output.affine(gemm_, {0, 1}, {0, out_}, 1, scratch);
    const int64_t pitch = round_up(columns_, gemm_.lanes);
    T* const products = scratch.take<T>(strip_ * pitch);
    T** const c_rows = scratch.take<T*>(strip_);
    gemm_.point(c_rows, strip_, products, pitch);

    for (int64_t i = own.begin; i < own.end; ++i) {
      Arena rest = scratch;
      const Box outputs = outputs_of(job_, boxes[i]).with({0, 1}, {0, out_}),
                reach = boxes.window_of(boxes[i]), widened = sums_of(outputs, reach);
      const Box window = reach.within({axes_[0].output, axes_[1].output, axes_[2].output});
      T* const memory = rest.take<T>(widened.pixels() * out_);
      std::fill_n(memory, widened.pixels() * out_, T{0});
      const auto sums = View<T>::holding(widened, Steps::over_pixels(widened, out_, 1), memory);

      const int64_t strip = even_block(window.ranges[2].size(), strip_);
      window.for_each_row([&](int64_t n, Point first) {
        for (; first[2] < window.ranges[2].end; first[2] += strip) {
          const int64_t count = window.ranges[2].piece(first[2], strip).size();
          multiply(
              c.input.row_from(n, first, 0),
              {.rows = count, .columns = pitch, .b = filter, .b_step = gemm_.panel_width, .c_rows = c_rows},
              rest);
          spread({products, pitch}, n, first, count, outputs, sums);
        }
      });
      gemm_.scale(widened.pixels(), out_, {memory, out_}, affine);
      c.output.write(gemm_, outputs, sums);
    }
  }

  void multiply(const Stored<const T>& pixels, Product<T> product, Arena scratch) const {
    const int64_t block = even_block(in_, longest_sum<T>, 16), pitch = spread_stride<T>(block);
    const T** const a_rows = scratch.take<const T*>(product.rows);
    T* const copy = scratch.take<T>(pixels.has_rows() ? 0 : product.rows * pitch);
    product.a_rows = a_rows;
    // The next strip most likely follows this one.
    Fetcher fetcher;
    if (job_.is_large) fetcher.add(product.rows, in_, pixels.at(product.rows, 0));
    fetcher.spread_over(gemm_.work(product.rows, columns_, in_));
    product.fetcher = fetcher.or_null();
    for (int64_t first = 0; first < in_;
         first += block, product.b.data += block * product.b_step, product.beta = 1) {
      product.depth = std::min(block, in_ - first);
      if (!pixels.has_rows()) gemm_.copy(product.rows, product.depth, pixels.at(0, first), {copy, pitch});
      const Matrix<const T> rows =
          pixels.has_rows() ? pixels.at(0, first).matrix() : Matrix<const T>{copy, pitch};
      gemm_.point(a_rows, product.rows, rows.data, rows.row_stride);
      gemm_.multiply(product);
    }
  }

  // Adds the products of `count` pixels from `first` on to the sums, in the rows that the box has.
  void spread(Matrix<const T> products, int64_t n, const Point& first, int64_t count, const Box& outputs,
              const View<T>& sums) const {
    const auto& [depth, height, width] = axes_;
    const auto taps_within = [&](size_t a) {
      return steps_inside(axes_[a].input_at(first[a], 0) - outputs.ranges[a].begin, axes_[a].dilation,
                          axes_[a].taps, outputs.ranges[a].size());
    };
    const Range planes = taps_within(0), rows = taps_within(1);
    for (int64_t d = planes.begin; d < planes.end && !rows.empty(); ++d) {
      for (int64_t w = 0; w < width.taps; w += joined_) {
        T* const to = sums.at(n, {depth.input_at(first[0], d), height.input_at(first[1], rows.begin),
                                  width.input_at(first[2], w)});
        gemm_.add_overlapping(
            count, joined_ * out_, products.at(0, ((d * height.taps + rows.begin) * width.taps + w) * out_),
            {to, width.stride * out_}, rows.size(), width.taps * out_, height.dilation * sums.strides[1]);
      }
    }
  }

  ConvJob job_;
  Gemm<T> gemm_;
  int64_t in_, out_;
  std::array<Axis, 3> axes_;  // of the convolution whose backward data this is
  int64_t joined_;            // taps that reach neighbouring outputs
  int64_t columns_, strip_;
  Boxes boxes_;
};

template <class T>
Offer offer(const ConvJob& job, const Machine& machine) {
  const int64_t taps = job.forward.taps(), most_columns = 4096 / sizeof(T) * 2;
  if (job.written() > most_outputs)
    return decline("writes at most {} channels of a group, got {}", most_outputs, job.written());
  if (taps == 1) return decline("needs several taps");
  if (!job.is_backward() &&
      std::ranges::any_of(job.forward.axes, [](const Axis& axis) { return axis.stride > 1; }))
    return decline("needs stride 1 in this direction");
  if (job.is_empty()) return decline("needs an input that is not empty");
  if (taps > longest_sum<T> || taps * job.written() > most_columns ||
      correlation_count(job) > longest_sum<T> ||
      round_up(taps * job.written(), 64) * job.summed() >
          most_filter_bytes / static_cast<int64_t>(sizeof(T))) {
    return decline("needs a smaller filter");
  }
  const Spreader<T> spreader(job, machine);
  if (!spreader.fits()) return decline("needs a window that fits the cache");
  return {.seconds = spreader.cycles() / Machine::cycles_per_second,
          .run = [spreader](const Call& call) { spreader.run(call); }};
}

}  // namespace

Offer offer_col2im(const ConvJob& job, const Machine& machine) {
  return with_compute_type(job.dtype, [&]<class T>(T) { return offer<T>(job, machine); });
}

}  // namespace anydnn::cpu
