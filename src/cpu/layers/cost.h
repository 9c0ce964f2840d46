#pragma once

#include "cpu/runtime/machine.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

// For an algorithm that memory limits: to read or write a tensor like the problem's first `times` times.
inline double seconds_to_stream(const Request& request, const Machine& machine, double times) {
  const Operand first = operands(request.problem).front();
  return machine.streaming_seconds(times * static_cast<double>(first.dims.elements()) *
                                   static_cast<double>(size_of(first.dtype)));
}

}  // namespace anydnn::cpu
