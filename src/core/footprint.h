#pragma once

#include <cstdint>
#include <string_view>

#include "anydnn/tensor.h"

namespace anydnn {

// Refuses negative dimensions and more than max_elements. Zeros do not excuse the other dimensions.
void check_dims(std::string_view name, const Dims& dims);

// The memory that a tensor lies in.
struct Footprint {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  uintptr_t origin = 0;  // of the element with all indices zero
  bool distinct = true;  // no two elements can share an address
  bool dense = true;     // nor is there a gap between them

  // Views with gaps may interleave without touching, so for them only a shared origin is proof.
  bool collides_with(const Footprint& other) const {
    if (begin == end || other.begin == other.end) return false;
    return origin == other.origin || (dense && other.dense && begin < other.end && other.begin < end);
  }
};

// Refuses a view that is malformed: a null or misaligned pointer, or strides that reach past max_elements.
Footprint checked_footprint(std::string_view name, const ConstTensor& tensor);

// Whether two views of equal dimensions step alike. The stride of a dimension of size 1 means nothing.
bool same_strides(const ConstTensor& a, const ConstTensor& b);

}  // namespace anydnn
