// Long filters by the fast Fourier transform, forward and backward data; frames.h has the method.
//
// Takes:  depthwise filters, and those of one input channel, at stride 1, without workspace.
// Loses:  below about 40 taps, and on data with many windows of zeros, which are computed directly.

#include <cmath>
#include <numeric>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/fft/frames.h"
#include "cpu/conv/stages.h"

namespace anydnn::cpu {
namespace fft {
namespace {

template <class T>
class Correlations {
 public:
  Correlations(const ConvJob& job, const Frames& frames, Simd simd)
      : job_(job),
        frames_(frames),
        gemm_(gemm_for<T>(simd)),
        kernels_(&kernels_for<T>(simd)),
        blocks_(ceil_div(lane_count(job), gemm_.lanes)),
        sums_lanes_(job.is_backward() && job.groups == 1) {}

  // Each task transforms its filters, so pairs of frames are shared out only as far as the threads need.
  void run(const Call& call) const {
    const Correlation<T> c = with_lanes_as_groups(whole_correlation<T>(job_, call).of_phase({job_, 0}));
    const int64_t blocks = sums_lanes_ ? 1 : blocks_;
    const int64_t wanted =
        std::min<int64_t>(task_count(*call.executor, frames_.cycles), int64_t{4} * call.executor->threads());
    const int64_t parts = std::min(frames_.pairs(), ceil_div(wanted, blocks));
    parallel_for(*call.executor, blocks * parts, [&](int64_t task, Arena scratch) {
      const Range own = sums_lanes_ ? Range{0, blocks_} : Range{task % blocks, task % blocks + 1};
      run_pairs(c, own, Range{0, frames_.pairs()}.part(task / blocks, parts), *call.tiles, scratch);
    });
  }

 private:
  // One piece of the filter, for one block of lanes.
  struct Term {
    Box taps;
    std::span<const int32_t> places;
    T *weights, *spectrum, *norms;
  };

  Correlation<T> with_lanes_as_groups(Correlation<T> c) const {
    if (job_.groups > 1) return c;
    if (!sums_lanes_) return c.with_filters_as_groups();
    c.input.group_stride = c.input.channel_stride;
    c.filter.group_stride = c.filter.channel_stride;
    return c;
  }

  Range lanes_of(int64_t block) const {
    return Range{0, lane_count(job_)}.piece(block * gemm_.lanes, gemm_.lanes);
  }

  void run_pairs(const Correlation<T>& c, Range blocks, Range pairs, TileCounts& counts,
                 Arena scratch) const {
    const int64_t lanes = gemm_.lanes, points_size = 2 * frames_.size * lanes,
                  most_outputs = frames_.boxes[0].pixels();
    const int64_t terms = blocks.size() * frames_.pieces(), totals_size = 2 * most_outputs * lanes;
    int32_t* const tap_places = scratch.take<int32_t>(frames_.most_taps());
    Term term{{},
              {},
              scratch.take<T>(frames_.most_taps() * lanes),
              scratch.take<T>(points_size),
              scratch.take<T>(lanes)};
    T* const totals = scratch.take<T>(totals_size);
    const Range groups = sums_lanes_ ? Range{0, 1} : lanes_of(blocks.begin);
    const Affine<T> affine = c.output.affine(gemm_, groups, {0, 1}, lanes, scratch);

    for (int64_t pair = pairs.begin; pair < pairs.end; ++pair) {
      Arena rest = scratch;
      Stages<T> stages(gemm_, terms, totals, totals_size, rest);
      for (int64_t i = 0; i < terms; ++i, stages.advance()) {
        if (terms > 1 || pair == pairs.begin) {
          term.taps = frames_.taps_of(i % frames_.pieces())
                          .with(lanes_of(blocks.begin + i / frames_.pieces()), {0, 1});
          term.places = frames_.places_of(term.taps, true, tap_places);
          transform_filter(c.filter, term);
        }
        correlate(c.input, term, pair, stages.sums(), stages.beta(), counts, rest);
      }
      stages.finish();

      const Range both = Range{0, frames_.boxes.count()}.piece(2 * pair, 2);
      for (int64_t i = both.begin; i < both.end; ++i) {
        const Box box = frames_.boxes[i].with(groups, {0, 1});
        T* const values = totals + i % 2 * most_outputs * lanes;
        for (int64_t pixel = 0; pixel < box.pixels() && sums_lanes_; ++pixel) {
          values[pixel * lanes] = std::accumulate(values + pixel * lanes, values + (pixel + 1) * lanes, T{0});
        }
        gemm_.scale(box.pixels(), lanes, {values, lanes}, affine);
        c.output.write(gemm_, box, as_vectors(box, lanes, values));
      }
    }
  }

  void transform_filter(const View<const T>& filter, const Term& term) const {
    std::fill_n(term.weights, term.taps.pixels() * gemm_.lanes, T{0});
    copy_box(gemm_, term.taps, filter, as_vectors(term.taps, gemm_.lanes, term.weights));
    std::fill_n(term.spectrum, 2 * frames_.size * gemm_.lanes, T{0});
    kernels_->spread(term.weights, term.places, term.spectrum);
    kernels_->measure(term.spectrum, frames_.size, term.norms);
    kernels_->forward(term.spectrum, frames_.size);
  }

  // Blends the term's results for the pair's two boxes into `sums`.
  void correlate(const View<const T>& input, const Term& term, int64_t pair, T* sums, T beta,
                 TileCounts& counts, Arena scratch) const {
    const int64_t lanes = gemm_.lanes, size = frames_.size, most_outputs = frames_.boxes[0].pixels();
    T* const signals = scratch.take<T>(2 * size * lanes);
    T* const points = scratch.take<T>(2 * size * lanes);
    T* const least = scratch.take<T>(lanes);
    T* const aside = scratch.take<T>(beta != 0 ? most_outputs * lanes : 0);
    int32_t* const room = scratch.take<int32_t>(most_outputs);
    int32_t* const doubtful = scratch.take<int32_t>(most_outputs);

    frames_.read(gemm_, input, term.taps.groups, pair, term.taps, signals);
    kernels_->measure(signals, size, least);
    const auto share = static_cast<T>(1 / (max_contrast * std::sqrt(real(2 * size))));
    for (int64_t lane = 0; lane < lanes; ++lane) least[lane] *= term.norms[lane] * share;
    std::copy_n(signals, 2 * size * lanes, points);
    kernels_->forward(points, size);
    kernels_->multiply(points, term.spectrum, points, size, false);
    kernels_->inverse(points, size);

    const Range both = Range{0, frames_.boxes.count()}.piece(2 * pair, 2);
    for (int64_t i = both.begin; i < both.end; ++i, sums += most_outputs * lanes) {
      const std::span<const int32_t> places = frames_.places_of(frames_.boxes[i], false, room);
      T* const values = beta != 0 ? aside : sums;
      const int64_t count = kernels_->collect(points + i % 2 * lanes, places, 1 / static_cast<T>(size), least,
                                              values, doubtful);
      for (const int32_t output : std::span(doubtful, doubtful + count)) {
        std::fill_n(values + output * lanes, lanes, T{0});
        kernels_->add_products(term.weights, term.places, signals + i % 2 * lanes,
                               places[static_cast<size_t>(output)], size, values + output * lanes);
      }
      if (beta != 0) gemm_.blend(1, std::ssize(places) * lanes, 1, {aside}, beta, {sums});
      counts.all += std::ssize(places);
      counts.direct += count;
    }
  }

  ConvJob job_;
  Frames frames_;
  Gemm<T> gemm_;
  const Kernels<T>* kernels_;
  int64_t blocks_;
  bool sums_lanes_;  // into the one channel of dx
};

}  // namespace
}  // namespace fft

Offer offer_fft(const ConvJob& job, const Machine& machine) {
  return fft::offer_with_frames(job, machine, [&]<class T>(T, const fft::Frames& frames) {
    return Offer{.detail = fmt::format("{} points", frames.size),
                 .seconds = frames.cycles / Machine::cycles_per_second,
                 .run = [correlations = fft::Correlations<T>(job, frames, machine.simd)](const Call& call) {
                   correlations.run(call);
                 }};
  });
}

}  // namespace anydnn::cpu
