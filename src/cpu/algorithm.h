// What a CPU algorithm is, and the lists of them. Each list is defined beside its algorithms.
#pragma once

#include <span>

#include "cpu/runtime/machine.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

using Algorithm = AlgorithmOn<Machine>;

// Never empty, and one of them takes every f32 and f64 problem without workspace.
std::span<const Algorithm> algorithms(const Conv& conv, Pass pass);
std::span<const Algorithm> algorithms(const Matmul& matmul, Pass pass);
std::span<const Algorithm> algorithms(const Norm& norm, Pass pass);
std::span<const Algorithm> algorithms(const Activation& activation, Pass pass);
std::span<const Algorithm> algorithms(const Pool& pool, Pass pass);
std::span<const Algorithm> algorithms(const Softmax& softmax, Pass pass);

// Returns make(T()) for the C++ type T that `dtype` stands for.
Offer offer_for_type(DataType dtype, const auto& make) {
  if (dtype == DataType::f32) return make(float());
  if (dtype == DataType::f64) return make(double());
  return decline("needs f32 or f64, got {}", to_string(dtype));
}

}  // namespace anydnn::cpu
