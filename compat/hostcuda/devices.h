// What lies behind hostcuda's C functions, for its own files and for whoever adds kernels to it.
//
// A stream does its work as late as CUDA's rules allow: when somebody waits for it. A program that forgets to
// wait, or uses the wrong stream, therefore goes wrong every time and not now and then.
#pragma once

#include <cstddef>
#include <functional>

#include <cuda_runtime_api.h>

namespace hostcuda {

// What the devices claim to be.
struct Model {
  int devices = 1;
  int processors = 1;
  size_t memory_bytes = size_t{1} << 30;  // of each; allocations past this fail
};

// Change it before any other call.
[[gnu::visibility("default")]] Model& model();

// All work runs under one lock, on the thread that waits. The stream must be the current device's.
[[gnu::visibility("default")]] cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);

}  // namespace hostcuda
