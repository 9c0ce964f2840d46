// What every kernel file needs. Kernels keep to the part of CUDA that the tests can emulate: launch(), static
// shared memory, __syncthreads() and shuffles of whole warps.
//
// The compiler fuses no multiplication with an addition, so a kernel says fmaf() where it wants that.
#pragma once

#include <array>
#include <cmath>
#include <cstring>

#include "core/integers.h"
#include "cuda/runtime/blend.h"
#include "cuda/runtime/indexer.h"
#include "cuda/runtime/quads.h"
#include "cuda/runtime/stream.h"
#include "math/nonlinearity.h"

namespace anydnn::cuda {

inline constexpr int warp_size = 32;
inline constexpr int block_size = 256;  // unless a kernel has reason for another

struct Grid {
  int64_t x = 1, y = 1;  // blocks; y is at most 65535
  int threads = block_size;
};

// For kernels that give each item a thread.
inline Grid grid_over(int64_t items) { return {ceil_div(items, block_size)}; }
__device__ inline Index item_of_thread() { return blockIdx.x * block_size + threadIdx.x; }

template <class... Parameters>
void launch(const Stream& stream, const Grid& grid, void (*kernel)(Parameters...),
            const std::type_identity_t<Parameters>&... arguments) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(static_cast<unsigned>(grid.x), static_cast<unsigned>(grid.y));
  config.blockDim = dim3(static_cast<unsigned>(grid.threads));
  config.stream = stream.handle();
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch a kernel");
}

// Neighbouring floats that one thread moves together: one, or a quad.
template <int width>
using Floats = std::array<float, width>;

// `aligned` changes only the instructions, so that results do not depend on where a tensor starts.
template <int width>
__device__ __forceinline__ Floats<width> load(const float* from, bool aligned = true) {
  if constexpr (width == 1) {
    return {*from};
  } else {
    if (!aligned) return {from[0], from[1], from[2], from[3]};
    const float4 values = *reinterpret_cast<const float4*>(from);
    return {values.x, values.y, values.z, values.w};
  }
}

__device__ __forceinline__ void store(const Floats<1>& values, float* to, bool /*aligned*/ = true) {
  *to = values[0];
}

__device__ __forceinline__ void store(const Floats<quad>& values, float* to, bool aligned = true) {
  if (aligned) {
    *reinterpret_cast<float4*>(to) = {values[0], values[1], values[2], values[3]};
  } else {
    for (int i = 0; i < quad; ++i) to[i] = values[i];
  }
}

// Merges the values of `team` neighbouring threads, a power of two up to a warp, in a fixed order. The first
// of them gets the result. The whole warp must call this.
template <class T, class Merge>
__device__ T merge_in_team(T value, int team, const Merge& merge) {
  for (int distance = team / 2; distance > 0; distance /= 2) {
    std::array<unsigned, sizeof(T) / sizeof(unsigned)> words;
    memcpy(&words, &value, sizeof(T));
    for (unsigned& word : words) word = __shfl_down_sync(~0U, word, distance, team);
    T other;
    memcpy(static_cast<void*>(&other), &words, sizeof(T));
    value = merge(value, other);
  }
  return value;
}

// The formulas of src/math/, on plain numbers.

template <class V>
__device__ V constant(double number) {
  return static_cast<V>(number);
}

__device__ inline float zero_where(bool condition, float value) { return condition ? 0 : value; }

__device__ inline float choose(bool condition, float if_so, float otherwise) {
  return condition ? if_so : otherwise;
}
__device__ inline float magnitude(float value) { return fabsf(value); }
__device__ inline float exponential(float value) { return expf(value); }
__device__ inline float exponential_minus_one(float value) { return expm1f(value); }
__device__ inline float normal_tail(float value) { return erfcf(value * 0.70710678F) / 2; }

#define ANYDNN_FORMULA __device__ __forceinline__
#include "math/activations-inl.h"
#undef ANYDNN_FORMULA

// A branch that all threads take alike is cheap, and spares each kernel a copy per activation.
__device__ inline float activate(Nonlinearity activation, float x) {
  with_activation(activation, [&](auto function) { x = function.forward(x); });
  return x;
}

__device__ inline float activation_gradient(Nonlinearity activation, float x, float dy) {
  with_activation(activation, [&](auto function) { dy = function.backward(x, dy); });
  return dy;
}

}  // namespace anydnn::cuda
