// The filter gradient of depthwise and narrowly grouped convolution, with a group in each lane.
//
// A task sums a block of groups over a chunk of the boxes.
//
// Takes:  groups of up to 16 channels, and stems. Without workspace, threads share only the groups.
// Loses:  with fewer groups than a vector has lanes, and once a group alone fills a vector.

#include "cpu/conv/filter_gradient.h"

#include "cpu/conv/algorithms.h"
#include "cpu/conv/depthwise/groups_last.h"

namespace anydnn::cpu {
namespace depthwise {
namespace {

template <class T>
class GroupSums {
 public:
  GroupSums(const ConvJob& job, const Machine& machine)
      : given_(job),
        job_(with_filters_as_groups(job)),
        gemm_(gemm_for<T>(machine.simd)),
        kernels_(&kernels_for<T>(machine.simd)),
        blocking_(job_, shares_input(job), gemm_, machine),
        chunks_(blocking_.blocks, blocking_.filter_size(), blocking_.boxes.count(), blocking_.cycles,
                job.workspace_budget) {}

  Offer offer() const {
    if (!blocking_.boxes.fit()) return decline("needs a window that fits the cache");
    return chunks_.offer(blocking_.cycles, [sums = *this](const Call& call) { sums.run(call); });
  }

 private:
  Box weights_of(int64_t block) const {
    return whole_filter(job_).with(Range{0, job_.groups}.piece(block * blocking_.groups, blocking_.groups),
                                   {0, job_.forward.in_channels});
  }

  void run(const Call& call) const {
    FilterGradient<T> gradient(given_, call);
    if (blocking_.shares_input) gradient.make_filters_groups();
    chunks_.run(
        gemm_, call,
        [&](int64_t block, Range boxes, T* total, Arena scratch) {
          sum(gradient, weights_of(block), boxes, total, scratch);
        },
        [&](int64_t block, T* total) { write(gradient, weights_of(block), total); });
  }

  void write(const FilterGradient<T>& gradient, const Box& weights, T* total) const {
    const View<T> sums = blocking_.filter_view(weights, total);
    const Range groups = weights.groups;
    const int64_t ragged = groups.begin + round_down(groups.size(), gemm_.lanes);
    gradient.write(gemm_, weights.with({groups.begin, ragged}, weights.channels), sums);
    gradient.write(gemm_, weights.with({ragged, groups.end}, weights.channels),
                   sums.moved(overlap_of(groups, gemm_.lanes)));
  }

  void sum(const FilterGradient<T>& gradient, const Box& weights, Range own, T* total, Arena scratch) const {
    const Geometry& geometry = job_.forward;
    const Boxes& boxes = blocking_.boxes;
    const Range groups = weights.groups;
    const Box largest = boxes.window_of(boxes[0]);
    const int64_t most_pixels = boxes[0].pixels();
    const auto box_of = [&](int64_t i) { return boxes[i].with(groups, {0, geometry.out_channels}); };
    const auto window_of = [&](int64_t i) {
      return boxes.window_of(boxes[i]).with(blocking_.input_groups(groups), {0, geometry.in_channels});
    };
    const bool fills_vectors = groups.size() >= gemm_.lanes;
    const GroupsLast<const T> x(gradient.x, fills_vectors, geometry.in_channels, largest.pixels(),
                                blocking_.input_pitch, scratch);
    const GroupsLast<const T> dy(gradient.dy, fills_vectors, geometry.out_channels, most_pixels,
                                 blocking_.pitch, scratch);
    const TableShape shape(largest, geometry.axes[2].stride);
    const T** const table = scratch.take<const T*>(shape.size());

    // The kernel adds to `recent`, which is emptied before its sums grow long.
    const int64_t size = blocking_.filter_size(), most_terms = longest_sum<T> / 2;
    T* const recent = scratch.take<T>(size);
    std::fill_n(recent, size, T{0});
    Stages<T> stages(gemm_, 1 + own.size() * most_pixels / most_terms, total, size, scratch);
    int64_t terms = 0;
    const auto empty_recent = [&] {
      gemm_.blend(1, size, 1, {recent}, stages.beta(), {stages.sums()});
      stages.advance();
      std::fill_n(recent, size, T{0});
      terms = 0;
    };

    const View<T> sums = blocking_.filter_view(weights, recent);
    Slide<T> slide{.vectors = ceil_div(groups.size(), gemm_.lanes),
                   .channels = geometry.out_channels,
                   .overlap = overlap_of(groups, gemm_.lanes),
                   .segments = segments_of(geometry, sums, shape, x.plane(), scratch),
                   .table = table,
                   .shares_input = blocking_.shares_input,
                   .weights = recent,
                   .weights_channel_step = sums.outer_stride,
                   .output_channel_step = dy.plane()};
    for (int64_t i = own.begin; i < own.end; ++i) {
      const Box box = box_of(i);
      x.read_window(gemm_, window_of(i), input_sizes(geometry), shape, table);
      const View<const T> pixels = dy.read(gemm_, box);
      Fetcher fetcher;
      if (i + 1 < boxes.count() && job_.is_large) {
        if (!blocking_.shares_input)
          fetch_box(fetcher,
                    boxes.fresh_window_of(i + 1)
                        .with(groups, {0, geometry.in_channels})
                        .within(input_sizes(geometry)),
                    gradient.x);
        fetch_box(fetcher, box_of(i + 1), gradient.dy);
      }
      fetcher.spread_over(real(box.pixels() * slide.vectors * slide.channels));
      slide.fetcher = fetcher.or_null();
      for_each_band(slide, geometry, box, shape,
                    View<T>(pixels, const_cast<std::byte*>(pixels.data), Storage::native),
                    [&](const Slide<T>& band) {
                      if ((terms += kernels_->add_gradient(band)) >= most_terms) empty_recent();
                    });
    }
    if (terms > 0) empty_recent();
    stages.finish();
  }

  ConvJob given_, job_;
  Gemm<T> gemm_;
  const Kernels<T>* kernels_;
  Blocking<T> blocking_;
  ChunkedSum<T> chunks_;
};

}  // namespace
}  // namespace depthwise

Offer offer_depthwise_gradient(const ConvJob& job, const Machine& machine) {
  return with_compute_type(job.dtype, [&]<class T>(T) {
    if (auto refusal = depthwise::Blocking<T>::refusal(depthwise::with_filters_as_groups(job),
                                                       gemm_for<T>(machine.simd)))
      return *refusal;
    return depthwise::GroupSums<T>(job, machine).offer();
  });
}

}  // namespace anydnn::cpu
