// Where a correlation's sums go, and what happens to them on the way:
//
//   image = activation(norm(alpha * sum + bias) + z_scale * z + beta * image)
//
// Kernels apply the first term, as an Affine, while the sums are in registers. If they write into the image
// itself they add beta's term too, and complete() does the rest. Otherwise write() does. So a half type is
// rounded once.
#pragma once

#include <cstdint>

#include "cpu/conv/view.h"
#include "cpu/runtime/arena.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

template <class T>
struct Destination {
  View<T> image{};
  View<const T> z{};     // absent if it is not to be read
  View<const T> bias{};  // likewise
  const ChannelNorm* norm = nullptr;
  int64_t norm_group_stride = 0;
  T alpha = 1, beta = 0, z_scale = 0;
  Nonlinearity activation{};
  bool may_stream = false;  // it is too large to stay in cache

  Destination of_group(int64_t group) const {
    Destination part = *this;
    part.image = image.of_group(group);
    part.z = z.of_group(group);
    part.bias = bias.of_group(group);
    if (norm != nullptr) part.norm += group * norm_group_stride;
    return part;
  }

  Destination sampled(const Point& first, const Point& steps, const Point& counts) const {
    Destination part = *this;
    part.image = image.sampled(first, steps, counts);
    part.z = z.sampled(first, steps, counts);
    return part;
  }

  // For arrays with the groups of one channel after those of another, `pitch` apart.
  Affine<T> affine(const Gemm<T>& gemm, Range groups, Range channels, int64_t pitch, Arena& scratch) const {
    if (!bias.present() && norm == nullptr) return {alpha};
    const int64_t size = round_up(channels.size() * pitch, gemm.lanes);
    T* const shifts = scratch.take<T>(size);
    std::fill_n(shifts, size, T{0});
    if (bias.present()) {
      gemm.copy(channels.size(), groups.size(),
                {bias.moved(bias.offset(0, {}, channels.begin, groups.begin)).data, bias.channel_stride,
                 bias.group_stride, bias.storage},
                {shifts, pitch});
    }
    if (norm == nullptr) return {alpha, nullptr, shifts};
    T* const gains = scratch.take<T>(size);
    for (int64_t c = 0; c < channels.size(); ++c) {
      for (int64_t g = 0; g < groups.size(); ++g) {
        const ChannelNorm& own = norm[(groups.begin + g) * norm_group_stride + channels.begin + c];
        gains[c * pitch + g] = static_cast<T>(own.gain * alpha);
        shifts[c * pitch + g] = static_cast<T>(own.gain * (shifts[c * pitch + g] - own.mean) + own.bias);
      }
    }
    return {alpha, gains, shifts};
  }

  bool needs_completing() const { return z.present() || !activation.is_identity(); }

  // Whether kernels should write these channels past the caches, which saves reading their lines first.
  bool streams(int64_t first, int64_t count) const {
    constexpr int64_t line = cache_line_bytes / sizeof(T);
    const auto& [depth, height, width] = image.strides;
    return may_stream && beta == 0 && !needs_completing() && image.has_rows() &&
           reinterpret_cast<uintptr_t>(image.data) % cache_line_bytes == 0 &&
           (first | count | image.outer_stride | depth | height | width) % line == 0;
  }

  void complete(const Gemm<T>& gemm, const Box& box, const View<T>& values) const {
    if (z.present()) blend_box<T>(gemm, box, z_scale, z, 1, values);
    if (!activation.is_identity()) activate_box(gemm, box, values, activation);
  }

  void write(const Gemm<T>& gemm, const Box& box, const View<T>& values) const {
    if (beta != 0) blend_box<T>(gemm, box, beta, image, 1, values);
    complete(gemm, box, values);
    copy_box<T>(gemm, box, values, image);
  }

  // What is read or written there.
  void fetch(Fetcher& fetcher, const Box& box) const {
    fetch_box(fetcher, box, image);
    if (z.present()) fetch_box(fetcher, box, z);
  }
};

}  // namespace anydnn::cpu
