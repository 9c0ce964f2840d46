// What a CPU algorithm is, and the lists of them. Each list is defined beside its algorithms.
#pragma once

#include <span>

#include "cpu/runtime/machine.h"
#include "ops/algorithm.h"

namespace anydnn::cpu {

using Algorithm = AlgorithmOn<Machine>;

// Never empty, and one of them takes every problem without workspace.
std::span<const Algorithm> algorithms(const Conv& conv, Pass pass);
std::span<const Algorithm> algorithms(const Matmul& matmul, Pass pass);
std::span<const Algorithm> algorithms(const Norm& norm, Pass pass);
std::span<const Algorithm> algorithms(const Activation& activation, Pass pass);
std::span<const Algorithm> algorithms(const Pool& pool, Pass pass);
std::span<const Algorithm> algorithms(const Softmax& softmax, Pass pass);
std::span<const Algorithm> algorithms(const Dropout& dropout, Pass pass);
std::span<const Algorithm> algorithms(const LocalNorm& norm, Pass pass);
std::span<const Algorithm> algorithms(const Fill& fill, Pass pass);
std::span<const Algorithm> algorithms(const Transform& transform, Pass pass);
std::span<const Algorithm> algorithms(const Combine& combine, Pass pass);
std::span<const Algorithm> algorithms(const Reduce& reduce, Pass pass);
std::span<const Algorithm> algorithms(const Ctc& ctc, Pass pass);
std::span<const Algorithm> algorithms(const AffineGrid& grid, Pass pass);
std::span<const Algorithm> algorithms(const GridSample& sample, Pass pass);
std::span<const Algorithm> algorithms(const Im2col& im2col, Pass pass);

// Returns make(T()) for the type T that `dtype` is computed in.
auto with_compute_type(DataType dtype, const auto& make) {
  return dtype == DataType::f64 ? make(double()) : make(float());
}

}  // namespace anydnn::cpu
