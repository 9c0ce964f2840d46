#pragma once

#include "anydnn/tensor.h"

namespace anydnn {

// Some of a tensor's axes.
struct Axes {
  unsigned bits = 0;

  static constexpr Axes range(int first, int end) { return {(1U << end) - (1U << first)}; }

  constexpr bool has(int axis) const { return (bits >> axis & 1) != 0; }
  constexpr Axes operator|(Axes other) const { return {bits | other.bits}; }
  constexpr Axes operator~() const { return {~bits}; }

  // Their sizes.
  Dims of(const Dims& dims) const;
};

// These return an absent tensor for an absent one.

// A view with dimensions `dims`, of a tensor that has just those on `axes`. It repeats along the others.
Tensor spread(const Tensor& tensor, Axes axes, const Dims& dims);
// Likewise of one that has every axis, but some of size 1.
Tensor broadcast(const Tensor& tensor, const Dims& dims);
// With one axis as two.
Tensor split(const Tensor& tensor, int axis, int64_t outer, int64_t inner);

}  // namespace anydnn
