// When threads may move four floats at a time. One 16-byte access does the work of four instructions.
#pragma once

#include <cstdint>

#include "core/nest.h"

namespace anydnn::cuda {

inline constexpr int quad = 4;

// Whether an operand's elements come in fours along the innermost loop of `along`, each four a multiple of
// four elements from the first. `across` holds the other loops.
inline bool comes_in_quads(const Nest& along, const Nest& across, size_t operand) {
  const auto steps_by_quads = [&](const Nest& nest, int first_level) {
    for (int level = first_level; level < nest.depth(); ++level) {
      if (nest[level].strides[operand] % quad != 0) return false;
    }
    return true;
  };
  return along[0].size % quad == 0 && along[0].strides[operand] == 1 && steps_by_quads(along, 1) &&
         steps_by_quads(across, 0);
}

inline bool starts_a_quad(const float* element) {
  return reinterpret_cast<uintptr_t>(element) % (quad * sizeof(float)) == 0;
}

}  // namespace anydnn::cuda
