// Forward and backward data with pixels in the lanes; arrangement.h has the method.
//
// The weights are A, the planes B, and each output channel is a row of C. So NCHW is never transposed, and
// vectors are full however few the channels are.
//
// Takes:  sums of up to 9216 terms, without workspace.
// Loses:  on small maps under a wide filter, and in NHWC once the outputs fill a vector.

#include "cpu/conv/correlation.h"

#include "cpu/conv/algorithms.h"
#include "cpu/conv/planes/blocking.h"
#include "cpu/conv/planes/window.h"

namespace anydnn::cpu {
namespace planes {
namespace {

constexpr int64_t most_phases = 64;

template <class T>
class Products {
 public:
  Products(const ConvJob& job, const Machine& machine)
      : job_(job), gemm_(gemm_for<T>(machine.simd)), blocking_(job, gemm_, machine) {}

  Offer offer() const {
    if (!arrangement().boxes.fit()) return decline("needs a window that fits the cache");
    const double cycles = blocking_.cycles();
    return {.seconds = (cycles + job_.cycles_waiting_for_weights()) / Machine::cycles_per_second,
            .run = [products = *this, cycles](const Call& call) { products.run(call, cycles); }};
  }

 private:
  // What a task keeps from one box to the next.
  struct Task {
    const Correlation<T>& whole;
    Window<T> window;
    T *sums, *weights;
    Box copied_weights{.outer = {}};
  };

  // Where the columns of one product start.
  struct Stretch {
    int64_t in_planes, in_sums;
  };

  void run(const Call& call, double cycles) const {
    const Correlation<T> whole = whole_correlation<T>(job_, call);
    const int64_t pieces = arrangement().boxes.count() * job_.groups,
                  wanted = task_count(*call.executor, cycles);
    // Each further cut of the rows copies the window once more, so it is made only to occupy the threads.
    const int64_t threads = std::min<int64_t>(wanted, call.executor->threads());
    int64_t parts = ceil_div(job_.written(), blocking_.rows_at_once);
    if (pieces * parts < 4 * threads) parts = round_up(parts, threads / std::gcd(threads, pieces));
    parts = std::min(parts, ceil_div(job_.written(), tile_rows));

    const Range items{0, pieces * parts};
    const int64_t tasks = std::min(items.size(), wanted);
    parallel_for(*call.executor, tasks, [&](int64_t index, Arena scratch) {
      Task task{whole,
                {gemm_, arrangement(), whole.input, blocking_.channels, scratch},
                scratch.take<T>(blocking_.rows() * pitch()),
                scratch.take<T>(blocking_.rows() * spread_stride<T>(blocking_.channels * blocking_.taps))};
      const auto piece = [&](int64_t i) {
        return arrangement().boxes[i / job_.groups].with({i % job_.groups, i % job_.groups + 1},
                                                         {0, blocking_.channels});
      };
      const Range own = items.part(index, tasks);
      for (int64_t i = own.begin; i < own.end; ++i) {
        const Box box = piece(i / parts);
        correlate(task, box, Range{0, job_.written()}.part(i % parts, parts, tile_rows),
                  job_.is_large && i + 1 < items.end ? piece((i + 1) / parts) : box, scratch);
      }
      if (job_.streams) finish_streaming();
    });
  }

  const Arrangement& arrangement() const { return blocking_.planes; }
  int64_t pitch() const { return spread_stride<T>(arrangement().plane); }

  void correlate(Task& task, const Box& box, Range rows, const Box& next, Arena scratch) const {
    const Destination<T>& output = task.whole.output;
    // Phases without taps are all alike, unless something is added to them.
    const bool fills =
        blocking_.has_empty_phases && output.image.strides[2] == 1 && output.beta == 0 && !output.z.present();
    if (fills) fill(output, outputs_of(job_, box).with(box.groups, rows), scratch);
    for (int64_t i = 0; i < correlation_count(job_); ++i) {
      const PhaseMap phase(job_, i);
      if (!fills || phase.geometry.taps() > 0) correlate(task, phase, box, rows, next, scratch);
    }
  }

  // With what a sum of no terms becomes.
  void fill(const Destination<T>& output, const Box& outputs, Arena scratch) const {
    const Range rows = outputs.channels;
    T* const values = scratch.take<T>(rows.size());
    std::fill_n(values, rows.size(), T{0});
    gemm_.scale(1, rows.size(), {values}, output.affine(gemm_, outputs.groups, rows, 1, scratch));
    gemm_.activate(1, rows.size(), {values}, output.activation);
    copy_box(gemm_, outputs, View<T>::holding(outputs, {}, values), output.image);
  }

  void correlate(Task& task, const PhaseMap& phase, Box box, Range rows, const Box& next,
                 Arena scratch) const {
    const Box outputs = box.within(output_sizes(phase.geometry)).with(box.groups, rows);
    if (outputs.pixels() <= 0) return;
    const Destination<T> output = phase.output_of(task.whole.output);
    const bool is_whole =
        arrangement().columns(outputs) == outputs.pixels() && arrangement().is_plane(output.image, outputs);
    const bool by_rows = !is_whole && blocking_.has_long_rows() && output.image.storage == Storage::native &&
                         output.image.strides[2] == 1;
    // Beta is always applied last, so that the bits do not follow the layout.
    const bool in_place = (is_whole || by_rows) && output.beta == 0;
    const View<T> sums = in_place ? output.image : arrangement().view(outputs, pitch(), task.sums);
    T* const first = sums.at(0, {}) + sums.offset(outputs);
    T** const c_rows = scratch.take<T*>(rows.size());
    gemm_.point(c_rows, rows.size(), first, sums.channel_stride);

    Product<T> product{.rows = rows.size(),
                       .columns = by_rows ? outputs.ranges[2].size() : arrangement().columns(outputs),
                       .c_rows = c_rows,
                       .affine = output.affine(gemm_, box.groups, rows, 1, scratch),
                       .affine_is_by_row = true};
    Stretch* const room = scratch.take<Stretch>(by_rows ? outputs.rows() : 1);
    Stretch* last = room;
    int64_t offsets = product.columns | sums.channel_stride;
    (by_rows ? outputs.from_origin() : Box{}).for_each_row([&](int64_t n, const Point& row) {
      *last++ = {arrangement().steps.offset(n, row), sums.offset(n, row)};
      offsets |= sums.offset(n, row);
    });
    const std::span<const Stretch> stretches(room, last);
    const bool has_whole_lines = reinterpret_cast<uintptr_t>(first) % cache_line_bytes == 0 &&
                                 offsets % (cache_line_bytes / sizeof(T)) == 0;
    product.streams = in_place && has_whole_lines && output.may_stream && !output.needs_completing() &&
                      job_.summed() * blocking_.taps <= longest_sum<T>;
    product.fetches_c = job_.is_large && in_place && !product.streams;

    if (phase.geometry.taps() == 0) {
      product.segments = 0;
      multiply(product, first, stretches);
    }
    // Planes that fall into the same cache sets are worth a copy, if several tiles read them.
    const bool is_crowded =
        rows.size() > 2 * tile_rows && task.whole.input.channel_stride % (4096 / sizeof(T)) == 0;
    const Range all{0, phase.geometry.taps() > 0 ? job_.summed() : 0};
    for (box.channels = all.piece(0, blocking_.channels); !box.channels.empty();
         box.channels = all.piece(box.channels.end, blocking_.channels)) {
      const Matrix<const T> planes = task.window.read(box, product.columns % gemm_.lanes == 0 && !is_crowded);
      Fetcher fetcher;
      if (job_.is_large) {
        const bool is_last = box.channels.end == all.end;
        if (is_last && !in_place) output.fetch(fetcher, outputs);
        const Box upcoming =
            is_last ? next : box.with(box.groups, all.piece(box.channels.end, blocking_.channels));
        if (upcoming != box) task.window.fetch(fetcher, upcoming);
        fetcher.spread_over(
            gemm_.work(rows.size(), outputs.pixels(), box.channels.size() * phase.geometry.taps()));
      }
      product.fetcher = fetcher.or_null();
      const Box weights = filter_box(job_.forward, rows, box.channels).with(box.groups, box.channels);
      add_block(product, phase.geometry, weights, phase.filter_of(readable(task, weights)), planes, stretches,
                scratch);
    }
    in_place ? output.complete(gemm_, outputs, sums) : output.write(gemm_, outputs, sums);
  }

  // A tile of A should be a few stretches of memory.
  View<const T> readable(Task& task, const Box& weights) const {
    const View<const T>& filter = task.whole.filter;
    const bool is_scattered = std::abs(filter.channel_stride) > std::abs(filter.outer_stride) &&
                              weights.channels.size() > 4 * gemm_.lanes && weights.outer.size() > 1;
    if (filter.storage == Storage::native && !is_scattered) return filter;
    Steps steps = Steps::over_pixels(weights, 1, blocking_.taps);
    steps.outer_stride = spread_stride<T>(blocking_.channels * blocking_.taps);
    const auto copy = View<T>::holding(weights, steps, task.weights);
    if (std::exchange(task.copied_weights, weights) != weights) copy_box(gemm_, weights, filter, copy);
    return copy;
  }

  // Few channels make short segments, so the taps of a row are then the depth instead.
  bool sums_along_width(const Geometry& geometry) const {
    return arrangement().grids[2].phases == 1 && geometry.axes[2].taps > blocking_.channels;
  }

  // Adds one block of channels, in as many products as keep the sums short.
  void add_block(Product<T>& product, const Geometry& geometry, const Box& weights,
                 const View<const T>& filter, Matrix<const T> planes, std::span<const Stretch> stretches,
                 Arena scratch) const {
    const bool along_width = sums_along_width(geometry);
    const Axis& width = geometry.axes[2];
    const int64_t channels = weights.channels.size(), length = along_width ? width.taps : channels;
    const int64_t segments = channels * geometry.taps() / length;
    SegmentStart* const starts = scratch.take<SegmentStart>(segments);
    SegmentStart* next = starts;
    filter_box(geometry, {0, 1}, {}).for_each_row([&](int64_t, Point tap) {
      for (; tap[2] < (along_width ? 1 : width.taps); ++tap[2]) {
        const int64_t place = arrangement().place(geometry, tap);
        for (int64_t c = 0; c < (along_width ? channels : 1); ++c)
          *next++ = {filter.offset(0, tap, c), place + c * planes.row_stride};
      }
    });
    const T** const a_rows = scratch.take<const T*>(product.rows);
    gemm_.point(a_rows, product.rows,
                filter.at(weights.outer.begin, {}, weights.channels.begin, weights.groups.begin),
                filter.outer_stride);
    product.a_rows = a_rows;
    product.a_step = along_width ? filter.strides[2] : filter.channel_stride;
    product.b_step = along_width ? width.dilation / width.stride : planes.row_stride;

    const int64_t depth = even_block(length, longest_sum<T>),
                  at_once = even_block(segments, longest_sum<T> / depth);
    for (int64_t k = 0; k < length; k += depth) {
      for (int64_t segment = 0; segment < segments; segment += at_once) {
        product.depth = std::min(depth, length - k);
        product.segments = std::min(at_once, segments - segment);
        product.starts = starts + segment;
        product.a_offset = k * product.a_step;
        multiply(product, planes.data + k * product.b_step, stretches);
        product.affine = product.affine.without_bias();
        product.beta = 1;
      }
    }
  }

  void multiply(Product<T>& product, const T* planes, std::span<const Stretch> stretches) const {
    for (const Stretch& stretch : stretches) {
      product.b = {planes + stretch.in_planes, gemm_.panel_width};
      product.c_offset = stretch.in_sums;
      gemm_.multiply(product);
    }
  }

  ConvJob job_;
  Gemm<T> gemm_;
  Blocking<T> blocking_;
};

}  // namespace
}  // namespace planes

Offer offer_planes(const ConvJob& job, const Machine& machine) {
  constexpr int64_t longest = shortest_stage * longest_sum<double>;
  if (job.is_empty()) return decline("needs an input that is not empty");
  if (job.summed() * job.forward.taps() > longest)
    return decline("sums at most {} terms, got {}", longest, job.summed() * job.forward.taps());
  if (correlation_count(job) > planes::most_phases)
    return decline("needs a stride of at most {} phases", planes::most_phases);
  return with_compute_type(job.dtype, [&]<class T>(T) { return planes::Products<T>(job, machine).offer(); });
}

}  // namespace anydnn::cpu
