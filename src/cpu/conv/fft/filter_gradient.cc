// The gradient of long filters by the fast Fourier transform; frames.h has the method.
//
// It is the correlation of x with dy, read at the places of the taps. The products of the spectra add up over
// the frames, and the real part of their inverse holds the sum over both frames of every pair.
//
// Takes:  depthwise filters, and those of one input channel, at stride 1.
// Loses:  below about 40 taps.

#include "cpu/conv/filter_gradient.h"

#include <cmath>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/fft/frames.h"

namespace anydnn::cpu {
namespace fft {
namespace {

template <class T>
class SpectrumSum {
 public:
  SpectrumSum(const ConvJob& job, const Frames& frames, Simd simd)
      : job_(job),
        frames_(frames),
        gemm_(gemm_for<T>(simd)),
        kernels_(&kernels_for<T>(simd)),
        // Each chunk ends in a transform of its own.
        chunks_(ceil_div(lane_count(job), gemm_.lanes) * frames.pieces(), frames.most_taps() * gemm_.lanes,
                ceil_div(frames.pairs(), pairs_per_term), frames.cycles, job.workspace_budget) {}

  Offer offer() const {
    return chunks_.offer(frames_.cycles, [sum = *this](const Call& call) { sum.run(call); });
  }

 private:
  static constexpr int64_t pairs_per_term = 3, longest_round = 64;

  Box taps_of(int64_t block) const {
    return frames_.taps_of(block % frames_.pieces())
        .with(Range{0, lane_count(job_)}.piece(block / frames_.pieces() * gemm_.lanes, gemm_.lanes), {0, 1});
  }

  void run(const Call& call) const {
    FilterGradient<T> gradient(job_, call);
    if (job_.groups == 1) gradient.make_filters_groups();
    const auto sum = [&](int64_t block, Range terms, T* total, Arena scratch) {
      const Range pairs =
          Range{0, frames_.pairs()}.piece(terms.begin * pairs_per_term, terms.size() * pairs_per_term);
      const int64_t size = taps_of(block).pixels() * gemm_.lanes;
      Stages<T> stages(gemm_, ceil_div(pairs.size(), longest_round), total, size, scratch);
      T* const round = scratch.take<T>(size);
      for (int64_t first = pairs.begin; first < pairs.end; first += longest_round, stages.advance()) {
        sum_round(gradient, taps_of(block), pairs.piece(first, longest_round), round, *call.tiles, scratch);
        gemm_.blend(1, size, 1, {round}, stages.beta(), {stages.sums()});
      }
      stages.finish();
    };
    chunks_.run(gemm_, call, sum, [&](int64_t block, T* total) {
      gradient.write(gemm_, taps_of(block), as_vectors(taps_of(block), gemm_.lanes, total));
    });
  }

  void sum_round(const FilterGradient<T>& gradient, const Box& taps, Range pairs, T* sums, TileCounts& counts,
                 Arena scratch) const {
    const int64_t lanes = gemm_.lanes, size = frames_.size, most_outputs = frames_.boxes[0].pixels();
    T* const x = scratch.take<T>(2 * size * lanes);
    T* const dy = scratch.take<T>(2 * size * lanes);
    T* const total = scratch.take<T>(2 * size * lanes);
    T* const values = scratch.take<T>(most_outputs * lanes);
    int32_t* const room = scratch.take<int32_t>(most_outputs);
    // Reads the frames of x, and calls visit(part, places) with each box of dy in `values`.
    const auto read_pair = [&](int64_t pair, const auto& visit) {
      frames_.read(gemm_, gradient.x, taps.groups, pair, taps, x);
      const Range both = Range{0, frames_.boxes.count()}.piece(2 * pair, 2);
      for (int64_t i = both.begin; i < both.end; ++i) {
        const Box box = frames_.boxes[i].with(taps.groups, {0, 1});
        if (taps.groups.size() < lanes) std::fill_n(values, box.pixels() * lanes, T{0});
        copy_box(gemm_, box, gradient.dy, as_vectors(box, lanes, values));
        visit(i % 2 * lanes, frames_.places_of(box, false, room));
      }
    };

    T* const norms = scratch.take<T>(2 * lanes);
    T* const least = scratch.take<T>(lanes);
    std::fill_n(least, lanes, T{0});
    const auto share = static_cast<T>(1 / (max_contrast * std::sqrt(real(2 * size))));
    for (int64_t pair = pairs.begin; pair < pairs.end; ++pair) {
      std::fill_n(dy, 2 * size * lanes, T{0});
      read_pair(pair, [&](int64_t part, std::span<const int32_t> places) {
        kernels_->spread(values, places, dy + part);
      });
      kernels_->measure(x, size, norms);
      kernels_->measure(dy, size, norms + lanes);
      for (int64_t lane = 0; lane < lanes; ++lane)
        least[lane] = std::hypot(least[lane], norms[lane] * norms[lanes + lane] * share);
      kernels_->forward(x, size);
      kernels_->forward(dy, size);
      kernels_->multiply(x, dy, total, size, pair > pairs.begin);
    }
    kernels_->inverse(total, size);

    const std::span<const int32_t> tap_places =
        frames_.places_of(taps, true, scratch.take<int32_t>(taps.pixels()));
    int32_t* const list = scratch.take<int32_t>(taps.pixels());
    const std::span doubtful(
        list, list + kernels_->collect(total, tap_places, 1 / static_cast<T>(size), least, sums, list));
    for (const int32_t tap : doubtful) std::fill_n(sums + tap * lanes, lanes, T{0});
    for (int64_t pair = pairs.begin; pair < pairs.end && !doubtful.empty(); ++pair) {
      read_pair(pair, [&](int64_t part, std::span<const int32_t> places) {
        for (const int32_t tap : doubtful)
          kernels_->add_products(values, places, x + part, tap_places[static_cast<size_t>(tap)], size,
                                 sums + tap * lanes);
      });
    }
    counts.all += taps.pixels();
    counts.direct += std::ssize(doubtful);
  }

  ConvJob job_;
  Frames frames_;
  Gemm<T> gemm_;
  const Kernels<T>* kernels_;
  ChunkedSum<T> chunks_;
};

}  // namespace
}  // namespace fft

Offer offer_fft_gradient(const ConvJob& job, const Machine& machine) {
  return fft::offer_with_frames(job, machine, [&]<class T>(T, const fft::Frames& frames) {
    return fft::SpectrumSum<T>(job, frames, machine.simd).offer();
  });
}

}  // namespace anydnn::cpu
