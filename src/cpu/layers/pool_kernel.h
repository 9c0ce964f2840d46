// What the pooling driver asks of its vector kernel.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "anydnn/arguments.h"
#include "anydnn/pool.h"
#include "core/integers.h"
#include "cpu/simd/target.h"

namespace anydnn::cpu {

// Pooling always has three spatial axes here; missing ones come first and have size 1.
using Box = std::array<Range, 3>;

struct PoolAxis {
  int64_t inputs = 1, outputs = 1, window = 1, stride = 1, padding = 0;

  // The inputs under the windows of some outputs.
  Range under(Range some) const {
    return {std::max<int64_t>(0, some.begin * stride - padding),
            std::min(inputs, (some.end - 1) * stride - padding + window)};
  }

  // Whether each input is in exactly one window.
  bool partitions() const { return stride == window && outputs * stride - padding >= inputs; }
};

struct PoolShape {
  PoolKind kind;
  Pass pass;
  std::array<PoolAxis, 3> axes;
};

// Some planes of a tensor, interleaved: each pixel has one element of each, side by side.
template <class T>
struct Pixels {
  T* data = nullptr;
  int64_t origin = 0;  // the offset that pixel 0 would have
  std::array<int64_t, 3> strides{};

  int64_t offset(int64_t d, int64_t h, int64_t w) const {
    return origin + d * strides[0] + h * strides[1] + w * strides[2];
  }
  T* at(int64_t d, int64_t h, int64_t w) const { return data + offset(d, h, w); }
};

template <class T>
struct PoolBlock {
  int64_t planes = 0;  // 1, or at least a vector's worth
  Box outputs;         // the windows to visit
  Box owned;           // backward: the part of dx to write
  Pixels<T> x, y, dx;  // backward, y holds dy
  T alpha = 1, beta = 0;
};

template <class T>
struct PoolKernel {
  int64_t lanes;
  void (*run)(const PoolShape&, const PoolBlock<T>&);
};

template <class T>
PoolKernel<T> pool_kernel(Simd simd);

}  // namespace anydnn::cpu
