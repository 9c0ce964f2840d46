// How a convolution becomes circular correlations of one dimension.
//
// A frame is the window of a box of outputs, read as one long row. Each tap then lies at a fixed offset,
// whatever the rank and the dilation. The filter is real, so one transform takes two frames, as its real and
// imaginary parts. A filter too long for a frame is cut into pieces along the width.
//
// The guard comes after the transforms. Their rounding error is spread evenly, and the inputs' norms give its
// size. A result that is not far above it, as from a window of zeros or beside an outlier, or that is not
// finite, is computed again directly.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "cpu/conv/boxes.h"
#include "cpu/conv/correlation.h"
#include "cpu/conv/fft/kernels.h"

namespace anydnn::cpu::fft {

// How far below the typical size of a frame's results one of them may be.
inline constexpr double max_contrast = 1 << 10;

struct Frames {
  // The cheapest for the job. None if its filter does not fit.
  static std::optional<Frames> of(const ConvJob& job, int64_t lanes, int64_t vector_bytes);

  int64_t pairs() const { return ceil_div(boxes.count(), 2); }
  int64_t pieces() const { return ceil_div(geometry.axes[2].taps, piece_taps); }
  int64_t most_taps() const { return geometry.axes[0].taps * geometry.axes[1].taps * piece_taps; }

  Box taps_of(int64_t piece) const {
    Box taps = filter_box(geometry, {0, 1}, {0, 1});
    taps.ranges[2] = taps.ranges[2].piece(piece * piece_taps, piece_taps);
    return taps;
  }

  // Where in a frame the outputs of a box lie, or the taps of a piece.
  std::span<const int32_t> places_of(const Box& box, bool are_taps, int32_t* room) const;

  // Fills points with the frames of a pair of boxes, for some lanes.
  template <class T>
  void read(const Gemm<T>& gemm, const View<const T>& image, Range groups, int64_t pair, const Box& taps,
            T* points) const {
    std::fill_n(points, 2 * size * gemm.lanes, T{0});
    const Range both = Range{0, boxes.count()}.piece(2 * pair, 2);
    for (int64_t i = both.begin; i < both.end; ++i) {
      Box window = boxes[i].with(groups, {0, 1});
      for (size_t a = 0; a < 3; ++a) {
        window.ranges[a] = {geometry.axes[a].input_at(window.ranges[a].begin, taps.ranges[a].begin),
                            geometry.axes[a].input_at(window.ranges[a].end - 1, taps.ranges[a].end - 1) + 1};
      }
      const int64_t point = 2 * gemm.lanes;
      const Steps steps{0, 1, 0, {pitches[0] * point, pitches[1] * point, point}};
      copy_box(gemm, window.within(input_sizes(geometry)), image,
               View<T>::holding(window, steps, points + i % 2 * gemm.lanes));
    }
  }

  Geometry geometry;
  int64_t size;  // in points
  int64_t piece_taps;
  Point pitches;
  Boxes boxes;
  double cycles;
};

// Of a box's pixels as consecutive vectors, with the groups as lanes.
template <class T>
View<T> as_vectors(const Box& box, int64_t lanes, T* memory) {
  return View<T>::holding(box, Steps::over_pixels(box, lanes, 0, 1), memory);
}

// Without groups, the lanes are the filters, and all of them see the one channel of x.
inline int64_t lane_count(const ConvJob& job) { return job.groups * job.forward.out_channels; }

std::optional<Offer> refusal(const ConvJob& job);

// Declines the job, or returns offer(T{}, frames) for its compute type and its cheapest frames.
Offer offer_with_frames(const ConvJob& job, const Machine& machine, const auto& offer) {
  if (auto declined = refusal(job)) return *declined;
  return with_compute_type(job.dtype, [&]<class T>(T zero) {
    const int64_t lanes = gemm_for<T>(machine.simd).lanes;
    const auto frames = Frames::of(job, lanes, lanes * static_cast<int64_t>(sizeof(T)));
    return frames ? offer(zero, *frames) : decline("needs a smaller filter");
  });
}

}  // namespace anydnn::cpu::fft
