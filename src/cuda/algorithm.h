// What a CUDA algorithm is, and the lists of them. Each list is defined beside its algorithms.
//
// An algorithm sees only f32 problems whose tensors have at most max_indices elements. Its function puts
// kernels on stream_of(call), and does not wait for them.
#pragma once

#include <span>

#include "cuda/runtime/gpu.h"
#include "ops/algorithm.h"

namespace anydnn::cuda {

using Algorithm = AlgorithmOn<Gpu>;

// Never empty, and one of them takes every problem without workspace.
std::span<const Algorithm> algorithms(const Conv& conv, Pass pass);
std::span<const Algorithm> algorithms(const Matmul& matmul, Pass pass);
std::span<const Algorithm> algorithms(const Norm& norm, Pass pass);
std::span<const Algorithm> algorithms(const Activation& activation, Pass pass);
std::span<const Algorithm> algorithms(const Pool& pool, Pass pass);
std::span<const Algorithm> algorithms(const Softmax& softmax, Pass pass);

// The other operations have none.
std::span<const Algorithm> algorithms(const auto& /*op*/, Pass /*pass*/) { return {}; }

// For an operation that is bound by memory, and goes `passes` times over a tensor of these dimensions.
inline double seconds_to_stream(const Gpu& gpu, const Dims& dims, int passes) {
  return gpu.seconds({.bytes = passes * static_cast<double>(dims.elements()) * sizeof(float)});
}

}  // namespace anydnn::cuda
