// How a thread finds its element: from one index to an offset in each of several tensors, with any strides.
//
// Indices have 32 bits and offsets 64. Kernels may call whatever is constexpr, here and elsewhere.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "core/nest.h"

namespace anydnn::cuda {

using Index = uint32_t;

// Half the range, so that stepping past the last index cannot wrap around.
inline constexpr int64_t max_indices = (int64_t{1} << 31) - 1;

// Division by a multiplication and a shift (Granlund and Montgomery, 1994). A GPU has no integer divider.
class Divisor {
 public:
  Divisor() = default;
  // Up to max_indices. An empty axis has no index to divide, so 0 passes for 1.
  explicit Divisor(int64_t value)
      : value_(static_cast<Index>(std::max<int64_t>(value, 1))),
        shift_(static_cast<Index>(std::bit_width(value_ - 1))),
        multiplier_(static_cast<Index>((((uint64_t{1} << shift_) - value_) << 32) / value_ + 1)) {}

  constexpr Index quotient(Index n) const {
    return static_cast<Index>(((uint64_t{n} * multiplier_ >> 32) + n) >> shift_);
  }

  // Takes the lowest digit off a number in mixed radix.
  constexpr Index take_digit(Index& n) const {
    const Index rest = quotient(n), digit = n - rest * value_;
    n = rest;
    return digit;
  }

 private:
  Index value_ = 1, shift_ = 0, multiplier_ = 1;
};

// Nest::offsets() for the first `count` operands, in a form that fits among a kernel's parameters.
template <size_t count, int max_depth>
class Indexer {
 public:
  using Offsets = std::array<int64_t, count>;

  Indexer() = default;
  explicit Indexer(const Nest& nest) : outermost_(std::max(nest.depth() - 1, 0)) {
    for (int level = 0; level < nest.depth(); ++level) {
      sizes_.at(level) = Divisor(nest[level].size);
      std::copy_n(nest[level].strides.begin(), count, strides_.at(level).begin());
    }
  }

  // The offsets of step `index`, added to `offsets`. A dense tensor has one loop, and costs no division.
  constexpr Offsets operator()(Index index, Offsets offsets = {}) const {
#ifdef __CUDA_ARCH__
#pragma unroll 1  // it seldom turns more than twice, and is inlined many times over
#endif
    for (int level = 0; level < outermost_; ++level) advance(offsets, level, sizes_[level].take_digit(index));
    advance(offsets, outermost_, index);
    return offsets;
  }

 private:
  constexpr void advance(Offsets& offsets, int level, Index steps) const {
    for (size_t i = 0; i < count; ++i) offsets[i] += steps * strides_[level][i];
  }

  int outermost_ = 0;
  std::array<Divisor, max_depth> sizes_{};
  std::array<Offsets, max_depth> strides_{};
};

// A tensor with one element for each channel. It may be absent.
class PerChannel {
 public:
  PerChannel() = default;
  explicit PerChannel(const Tensor& tensor)
      : data_(tensor.data<float>()),
        stride_(tensor.present() && tensor.dims()[0] > 1 ? tensor.strides()[0] : 0) {}

  constexpr bool present() const { return data_ != nullptr; }
  constexpr float& operator[](Index channel) const { return data_[channel * stride_]; }

 private:
  float* data_ = nullptr;
  int64_t stride_ = 0;
};

}  // namespace anydnn::cuda
