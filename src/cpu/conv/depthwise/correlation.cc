// Depthwise and narrowly grouped convolution, forward and backward data, with a group in each lane.
//
// A task takes a block of groups through some boxes of the output. Backward data does all the phases of a box
// together, while its part of dy is in cache.
//
// Takes:  groups of up to 16 channels, and stems, without workspace. Depthwise NHWC is used in place.
// Loses:  with fewer groups than a vector has lanes, and once a group alone fills a vector.

#include <vector>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/depthwise/groups_last.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace depthwise {
namespace {

template <class T>
class Correlations {
 public:
  Correlations(const ConvJob& job, const Machine& machine)
      : given_(job),
        job_(with_filters_as_groups(job)),
        gemm_(gemm_for<T>(machine.simd)),
        kernels_(&kernels_for<T>(machine.simd)),
        blocking_(job_, shares_input(job), gemm_, machine) {
    for (int64_t i = 0; i < correlation_count(job); ++i) phases_.emplace_back(job_, i);
  }

  const Blocking<T>& blocking() const { return blocking_; }

  void run(const Call& call) const {
    const Correlation<T> whole = whole_correlation<T>(given_, call),
                         c = blocking_.shares_input ? whole.with_filters_as_groups() : whole;
    const int64_t blocks = blocking_.blocks;
    const int64_t parts =
        std::min(blocking_.boxes.count(),
                 ceil_div(task_count(*call.executor, blocking_.cycles, blocking_.setup_cycles()), blocks));
    parallel_for(*call.executor, parts * blocks, [&](int64_t task, Arena scratch) {
      run_boxes(c, Range{0, job_.groups}.piece(task % blocks * blocking_.groups, blocking_.groups),
                Range{0, blocking_.boxes.count()}.part(task / blocks, parts), scratch);
    });
  }

 private:
  static constexpr int64_t most_segments = longest_sum<T> / Segment::most_taps;

  Box outputs_of(const Box& box, Range groups) const {
    return cpu::outputs_of(job_, box).with(groups, {0, job_.written()});
  }

  void run_boxes(const Correlation<T>& c, Range groups, Range own, Arena scratch) const {
    const Boxes& boxes = blocking_.boxes;
    const Box largest = boxes.window_of(boxes[0]);
    const Point input_size = input_sizes(phases_[0].geometry);
    const auto window_of = [&](int64_t i) {
      return boxes.window_of(boxes[i]).with(blocking_.input_groups(groups), {0, job_.summed()});
    };
    // Outputs may be written twice, but not added to twice.
    const bool adds = c.output.beta != 0 || job_.summed() * job_.forward.taps() > most_segments;
    const int64_t overlap = adds ? 0 : overlap_of(groups, gemm_.lanes);
    const bool fills_vectors = (groups.size() + overlap) % gemm_.lanes == 0;
    const GroupsLast<const T> input(c.input, fills_vectors, job_.summed(), largest.pixels(),
                                    blocking_.input_pitch, scratch);
    const GroupsLast<T> output(c.output.image, fills_vectors, job_.written(),
                               outputs_of(boxes[0], groups).pixels(), blocking_.pitch, scratch);
    const TableShape shape(largest, phases_[0].geometry.axes[2].stride);
    const T** const table = scratch.take<const T*>(shape.size());

    const Box weights = whole_filter(job_).with(groups, {0, job_.summed()});
    const View<T> filter = blocking_.filter_view(weights, scratch.take<T>(blocking_.filter_size()));
    copy_box(gemm_, weights, c.filter, filter);
    std::array<std::span<const Segment>, most_phases> segments;
    for (size_t p = 0; p < phases_.size(); ++p) {
      segments[p] =
          segments_of(phases_[p].geometry, phases_[p].filter_of(filter), shape, input.plane(), scratch);
    }
    Slide<T> slide{.vectors = ceil_div(groups.size(), gemm_.lanes),
                   .channels = job_.written(),
                   .overlap = overlap,
                   .table = table,
                   .shares_input = blocking_.shares_input,
                   .weights_channel_step = filter.outer_stride,
                   .output_channel_step = output.plane(),
                   .affine = c.output.affine(gemm_, groups, {0, job_.written()}, blocking_.pitch, scratch),
                   .affine_channel_step = blocking_.pitch,
                   .beta = output.is_in_place() ? c.output.beta : 0,
                   .streams = output.is_in_place() && c.output.streams(groups.begin, groups.size())};

    for (int64_t i = own.begin; i < own.end; ++i) {
      const Box box = boxes[i].with(groups, {0, 1}), outputs = outputs_of(box, groups);
      input.read_window(gemm_, window_of(i), input_size, shape, table);
      Fetcher fetcher;
      if (job_.is_large && !output.is_in_place()) c.output.fetch(fetcher, outputs);
      if (i + 1 < boxes.count() && job_.is_large) {
        if (!blocking_.shares_input)
          fetch_box(fetcher, boxes.fresh_window_of(i + 1).with(groups, {0, job_.summed()}).within(input_size),
                    c.input);
        if (!slide.streams && output.is_in_place()) c.output.fetch(fetcher, outputs_of(boxes[i + 1], groups));
      }
      fetcher.spread_over(real(outputs.pixels() * slide.vectors * slide.channels));
      slide.fetcher = fetcher.or_null();

      const View<T> values = output.place(outputs);
      for (size_t p = 0; p < phases_.size(); ++p) {
        const PhaseMap& phase = phases_[p];
        slide.weights = phase.filter_of(filter).at(0, {}, 0, groups.begin);
        for_each_band(slide, phase.geometry, box.within(output_sizes(phase.geometry)), shape,
                      phase.output_of(values), [&](const Slide<T>& band) { correlate(band, segments[p]); });
      }
      output.is_in_place() ? c.output.complete(gemm_, outputs, values)
                           : c.output.write(gemm_, outputs, values);
    }
    if (slide.streams) finish_streaming();
  }

  // A long sum goes in blocks.
  void correlate(Slide<T> slide, std::span<const Segment> segments) const {
    constexpr auto most = static_cast<size_t>(most_segments);
    slide.streams &= segments.size() <= most;
    do {
      slide.segments = segments.first(std::min(most, segments.size()));
      kernels_->correlate(slide);
      segments = segments.subspan(slide.segments.size());
      slide.affine = slide.affine.without_bias();
      slide.beta = 1;
    } while (!segments.empty());
  }

  ConvJob given_, job_;
  Gemm<T> gemm_;
  const Kernels<T>* kernels_;
  Blocking<T> blocking_;
  std::vector<PhaseMap> phases_;
};

template <class T>
Offer offer(const ConvJob& job, const Machine& machine) {
  if (auto refusal = Blocking<T>::refusal(with_filters_as_groups(job), gemm_for<T>(machine.simd)))
    return *refusal;
  const Correlations<T> correlations(job, machine);
  if (!correlations.blocking().boxes.fit()) return decline("needs a window that fits the cache");
  return {.seconds = correlations.blocking().cycles / Machine::cycles_per_second,
          .run = [correlations](const Call& call) { correlations.run(call); }};
}

}  // namespace
}  // namespace depthwise

Offer offer_depthwise(const ConvJob& job, const Machine& machine) {
  return with_compute_type(job.dtype, [&]<class T>(T) { return depthwise::offer<T>(job, machine); });
}

}  // namespace anydnn::cpu
