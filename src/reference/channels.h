#pragma once

#include <cstdint>

#include "anydnn/dims.h"

namespace anydnn::reference {

// Row-major values seen as [batch, channels, pixels].
struct ChannelShape {
  int64_t batch, channels, pixels = 1;

  explicit ChannelShape(const Dims& dims) : batch(dims[0]), channels(dims[1]) {
    for (int axis = 2; axis < dims.rank(); ++axis) pixels *= dims[axis];
  }

  int64_t index(int64_t n, int64_t c, int64_t pixel) const { return (n * channels + c) * pixels + pixel; }
  int64_t channel_of(int64_t i) const { return i / pixels % channels; }
  int64_t per_channel() const { return batch * pixels; }

  // Calls visit(index) for each element of channel c.
  void for_channel(int64_t c, const auto& visit) const {
    for (int64_t n = 0; n < batch; ++n) {
      for (int64_t pixel = 0; pixel < pixels; ++pixel) visit(index(n, c, pixel));
    }
  }
};

}  // namespace anydnn::reference
