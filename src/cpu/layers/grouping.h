// Which elements the reduction engine sums together.
#pragma once

#include <cstdint>

#include "core/axes.h"
#include "core/nest.h"

namespace anydnn::cpu {

// A channel is an index on some axes, and a position one on the others. In batch normalization the channels
// are axis 1; in softmax, axis 1 is the positions.
struct Grouping {
  // In the order that the tensor has in memory, which reads it fastest.
  static Grouping in_memory_order(const Tensor& tensor, Axes channels);
  // In row-major order, for those who count.
  static Grouping in_logical_order(int rank, Axes channels);

  Dims channel_axes, position_axes;  // each from the innermost on
  int64_t bundle = 1;                // so many channels in a row are finished together

  // If given, only the first lengths[sample] * `step` positions of a sample count. Either each has `steps` *
  // `step` of the positions, in logical order, or else `channels_per_sample` of the channels.
  const Tensor* lengths = nullptr;
  int64_t steps = 0, step = 0, channels_per_sample = 0;
};

// Over these axes, from the innermost on.
Nest nest_over(const NestOperands& operands, const Dims& axes);

// The elements of a tensor that has one for each channel, and that is spread over the others' dimensions.
template <class T>
class PerChannel {
 public:
  PerChannel(const Tensor& tensor, const Grouping& grouping)
      : data_(tensor.data<T>()), is_present_(tensor.present()) {
    for (int i = 0; i < grouping.channel_axes.rank() && is_present_; ++i) {
      const int axis = static_cast<int>(grouping.channel_axes[i]);
      const int64_t size = tensor.dims()[axis], stride = tensor.strides()[axis];
      if (size <= 1) continue;
      if (sizes_[last_] > 1 && stride != sizes_[last_] * strides_[last_]) sizes_[++last_] = 1;
      if (sizes_[last_] == 1) strides_[last_] = stride;
      sizes_[last_] *= size;
    }
  }

  bool present() const { return is_present_; }

  int64_t offset(int64_t channel) const {
    int64_t sum = 0;
    for (size_t level = 0; level < last_; channel /= sizes_[level++])
      sum += channel % sizes_[level] * strides_[level];
    return sum + channel * strides_[last_];
  }
  // Between those that are evenly spaced, and how many are from this one on.
  int64_t stride() const { return strides_[0]; }
  int64_t evenly_spaced_from(int64_t channel) const { return sizes_[0] - channel % sizes_[0]; }

  T& operator[](int64_t channel) const { return data_[offset(channel)]; }

 private:
  T* data_;
  bool is_present_;
  size_t last_ = 0;
  std::array<int64_t, Dims::max_rank> sizes_{1}, strides_{};
};

}  // namespace anydnn::cpu
