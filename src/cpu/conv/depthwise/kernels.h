// Filters that slide along the width, with a group in each lane of the vectors.
//
// A tile is up to 14 neighbouring outputs of one vector. Each input is loaded once for up to four taps, so
// the multipliers set the pace and not the loads. A call goes down a few lines of tiles before it moves
// across, which keeps the rows that they share in L1.
#pragma once

#include <cstdint>
#include <span>

#include "cpu/gemm/gemm.h"

namespace anydnn::cpu::depthwise {

// Up to four taps of one input channel. Output i meets tap k at the pixel table[place + i + k].
struct Segment {
  static constexpr int64_t most_taps = 4;

  int64_t taps;
  int64_t place;
  int64_t channel_offset;  // within that pixel
  int64_t weight_offset, weight_step;
};

// Some lines of outputs, for `vectors` of groups and `channels` outputs of each group.
template <class T>
struct Slide {
  int64_t width = 0, lines = 0, vectors = 0, channels = 1;
  // How far the last vector lies back over the one before, in the images, so as to end with their groups.
  int64_t overlap = 0;
  std::span<const Segment> segments{};

  // The input, as the address of each pixel. Padding points at zeros.
  const T* const* table = nullptr;
  int64_t line_step = 0;
  bool shares_input = false;  // all groups read the same single element

  T* weights = nullptr;
  int64_t weights_channel_step = 0;

  T* output = nullptr;
  int64_t output_step = 0, output_line_step = 0, output_channel_step = 0;
  Affine<T> affine{};
  int64_t affine_channel_step = 0;
  T beta = 0;
  bool streams = false;  // as in a Product

  Fetcher* fetcher = nullptr;
};

template <class T>
struct Kernels {
  // output = affine(input correlated with weights) + beta * output
  void (*correlate)(const Slide<T>& slide);
  // weights += input correlated with output. Returns how many terms each has gained, one for each tile.
  // The weights of a vector that overlaps stay in a vector of their own.
  int64_t (*add_gradient)(const Slide<T>& slide);
};

template <class T>
const Kernels<T>& kernels_for(Simd simd);

}  // namespace anydnn::cpu::depthwise
