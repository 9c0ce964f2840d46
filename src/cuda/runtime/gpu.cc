#include "cuda/runtime/gpu.h"

#include <algorithm>

#include "anydnn/context.h"
#include "core/errors.h"
#include "cuda/runtime/status.h"

namespace anydnn::cuda {
namespace {

int count_gpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
    // The runtime's own sentence blames the driver's version even when there is no driver.
    fail(ErrorCode::not_supported, "cuda: there is no NVIDIA driver (libcuda.so.1) for CUDA {} or later.",
         CUDART_VERSION / 1000);
  }
  if (status == cudaErrorNoDevice) fail(ErrorCode::not_supported, "cuda: the driver shows no GPU.");
  check(status, "count the GPUs");
  return count;
}

int attribute(cudaDeviceAttr which, int index) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, index), "ask about the GPU");
  return value;
}

}  // namespace

// A roofline over the data sheet. Neither the shares nor the launch time have been fitted to a GPU.
double Gpu::seconds(const Work& work) const {
  constexpr double share_of_peak = 0.75, launch_seconds = 3e-6;
  return std::max(work.flops / flops_per_second, work.bytes / bytes_per_second) / share_of_peak +
         work.launches * launch_seconds;
}

int choose_gpu(int wanted) {
  const int count = count_gpus();
  if (wanted == ContextOptions::current_gpu) check(cudaGetDevice(&wanted), "find the current GPU");
  if (wanted < 0 || wanted >= count)
    reject("context: gpu is {}, but must be from 0 to {}.", wanted, count - 1);
  return wanted;
}

Gpu describe_gpu(int index) {
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, index), "ask about the GPU");
  const int architecture = 10 * device.major + device.minor;
  if (architecture < 80) {
    fail(ErrorCode::not_supported, "cuda: the {} is sm_{}, but anydnn needs sm_80 or later.", device.name,
         architecture);
  }
  const double multipliers = device.multiProcessorCount * (architecture == 80 ? 64 : 128);
  const double hertz = 1e3 * attribute(cudaDevAttrClockRate, index);
  const double transfers_per_second = 2e3 * attribute(cudaDevAttrMemoryClockRate, index);
  // Some GPUs that share the host's memory report no clock for it.
  constexpr double least_bytes_per_second = 5e10;
  return {
      .index = index,
      .name = device.name,
      .architecture = architecture,
      .processors = device.multiProcessorCount,
      .memory_bytes = device.totalGlobalMem,
      .l2_bytes = static_cast<size_t>(device.l2CacheSize),
      .flops_per_second = 2 * multipliers * hertz,
      .bytes_per_second = std::max(least_bytes_per_second, transfers_per_second * device.memoryBusWidth / 8)};
}

CurrentGpu::CurrentGpu(int index) : index_(index) {
  check(cudaGetDevice(&previous_), "find the current GPU");
  if (previous_ != index_) check(cudaSetDevice(index_), "select the GPU");
}

CurrentGpu::~CurrentGpu() {
  if (previous_ != index_) ignore(cudaSetDevice(previous_));
}

}  // namespace anydnn::cuda
