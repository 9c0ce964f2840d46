#include "cuda/runtime/gpu.h"

#include <algorithm>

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

// What the calling thread has current, through the driver's own functions. The runtime can only go back to a
// GPU by making a context on it, which takes hundreds of megabytes there if the thread had none.
struct ThreadContext {
  void* context = nullptr;
  int gpu = 0;  // as CUDA assumes when there is no context

  static ThreadContext get() {
    ThreadContext current;
    // Both kinds of status have the same numbers.
    check(static_cast<cudaError_t>(driver().get(&current.context)), "find the current context");
    if (current.context != nullptr) check(cudaGetDevice(&current.gpu), "find the current GPU");
    return current;
  }

  static void restore(void* context) { ignore(static_cast<cudaError_t>(driver().set(context))); }

 private:
  struct Driver {
    int (*get)(void**) = reinterpret_cast<int (*)(void**)>(find("cuCtxGetCurrent"));
    int (*set)(void*) = reinterpret_cast<int (*)(void*)>(find("cuCtxSetCurrent"));
  };

  static void* find(const char* name) {
    void* function = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &function, 13000, cudaEnableDefault), "reach the driver");
    if (function == nullptr) fail(ErrorCode::not_supported, "cuda: the driver has no {}.", name);
    return function;
  }

  static const Driver& driver() {
    static const Driver functions;
    return functions;
  }
};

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

int choose_gpu(const ContextOptions& options) {
  const int count = count_gpus();
  const bool is_named = options.gpu != ContextOptions::current_gpu;
  if (is_named && (options.gpu < 0 || options.gpu >= count)) {
    reject("context: gpu is {}, but must be from 0 to {}.", options.gpu, count - 1);
  }
  if (options.stream == cudaStreamPerThread) {
    reject("context: stream is cudaStreamPerThread, which is a different stream on each thread; create one.");
  }
  if (options.stream == nullptr || options.stream == cudaStreamLegacy) {
    return is_named ? options.gpu : ThreadContext::get().gpu;
  }
  int of_stream = 0;
  check(cudaStreamGetDevice(options.stream, &of_stream), "find the stream's GPU");
  if (is_named && options.gpu != of_stream) {
    reject("context: gpu is {}, but the stream belongs to GPU {}.", options.gpu, of_stream);
  }
  return of_stream;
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

CurrentGpu::CurrentGpu(int index) {
  const ThreadContext previous = ThreadContext::get();
  if (previous.gpu == index && previous.context != nullptr) return;
  check(cudaSetDevice(index), "select the GPU");
  if (previous.gpu != index) replaced_ = previous.context;
}

CurrentGpu::~CurrentGpu() {
  if (replaced_) ThreadContext::restore(*replaced_);
}

}  // namespace anydnn::cuda
