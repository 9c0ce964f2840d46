// CUDA C++ as plain C++. The emulated module is the back end's own sources, with this included first.
#pragma once

#include <cmath>
#include <functional>
#include <tuple>

#include <cuda_runtime_api.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static  // one block runs at a time

struct dim3 {
  unsigned x, y, z;

  constexpr explicit dim3(unsigned x_size = 1, unsigned y_size = 1, unsigned z_size = 1)
      : x(x_size), y(y_size), z(z_size) {}
};

struct alignas(16) float4 {
  float x, y, z, w;
};

extern dim3 threadIdx, blockIdx;

void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE());
unsigned __shfl_down_sync(unsigned mask, unsigned value, unsigned distance, int width);

struct cudaLaunchConfig_t {
  dim3 gridDim = dim3(), blockDim = dim3();
  cudaStream_t stream = nullptr;
};

namespace anydnn::emulator {
cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> thread);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  static_assert(sizeof(std::tuple<Parameters...>) <= 4096, "more than every driver takes as parameters");
  return anydnn::emulator::launch(*config, [=] { kernel(arguments...); });
}
