// Between the row-major number of an element, its place on each axis, and its bit in a mask.
#pragma once

#include <cstdint>

#include "reference/reference.h"

namespace anydnn::reference {

inline Dims place_of(int64_t index, const Dims& dims) {
  Dims place = dims;
  for (int axis = dims.rank() - 1; axis >= 0; index /= dims[axis--]) place[axis] = index % dims[axis];
  return place;
}

// An axis of size 1 is broadcast.
inline int64_t index_of(const Dims& place, const Dims& dims) {
  int64_t index = 0;
  for (int axis = 0; axis < dims.rank(); ++axis)
    index = index * dims[axis] + (dims[axis] == 1 ? 0 : place[axis]);
  return index;
}

inline bool lies_within(const Dims& place, const Dims& dims) {
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (place[axis] < 0 || place[axis] >= dims[axis]) return false;
  }
  return true;
}

inline int64_t bit_of(int64_t index, const Dims& dims, Layout layout) {
  if (layout == Layout::nchw || dims.rank() < 3) return index;
  const int64_t pixels = dims.elements() / dims[0] / dims[1];
  return (index / pixels / dims[1] * pixels + index % pixels) * dims[1] + index / pixels % dims[1];
}

inline bool is_set(const Values& mask, int64_t bit) {
  return (static_cast<int32_t>(mask[bit / 32]) >> bit % 32 & 1) != 0;
}

inline void set(Values& mask, int64_t bit) {
  mask[bit / 32] = static_cast<int32_t>(mask[bit / 32]) | static_cast<int32_t>(1U << bit % 32);
}

}  // namespace anydnn::reference
