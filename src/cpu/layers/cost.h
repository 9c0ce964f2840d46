#pragma once

#include <algorithm>

#include "cpu/runtime/machine.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

// Of the tensors that a call needs.
inline double bytes_of(const Request& request) {
  double bytes = 0;
  for (const Operand& operand : operands(request.problem)) {
    if (!operand.dims.empty() && !operand.optional)
      bytes += static_cast<double>(operand.dims.elements()) * static_cast<double>(size_of(operand.dtype));
  }
  return bytes;
}

// For an algorithm that mostly waits for memory.
inline double seconds_to_stream(const Request& request, const Machine& machine) {
  constexpr double flops_per_cycle = 16;
  return std::max(machine.streaming_seconds(bytes_of(request)),
                  flops(request.problem) / flops_per_cycle / Machine::cycles_per_second);
}

}  // namespace anydnn::cpu
