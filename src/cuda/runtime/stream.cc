#include "cuda/runtime/stream.h"

#include <algorithm>

#include "core/errors.h"
#include "core/text.h"

namespace anydnn::cuda {
namespace {

// An owner that waits before it lets go: for the whole GPU, since the stream may be gone by then.
template <class T>
std::shared_ptr<T> owned_on(int gpu, T* resource, auto release) {
  return {resource, [gpu, release](T* held) {
            try {
              const CurrentGpu current(gpu);
              ignore(cudaDeviceSynchronize());
              ignore(release(held));
            } catch (const Error&) {
              // CUDA has shut down, or this is a child of fork. Either way there is nothing to free.
            }
          }};
}

}  // namespace

Stream::Stream(const Gpu& gpu, cudaStream_t handle)
    : gpu_(gpu), handle_(handle), scratch_(allocate(scratch_bytes)) {}

std::shared_ptr<void> Stream::allocate(size_t bytes) {
  const CurrentGpu current(gpu_.index);
  void* memory = nullptr;
  check(cudaMalloc(&memory, std::max<size_t>(bytes, 1)), "allocate " + format_bytes(bytes));
  return owned_on(gpu_.index, memory, cudaFree);
}

// A kernel that touched such memory would fault, and CUDA does not recover from that within the process.
void Stream::check_memory(std::string_view name, const void* memory) const {
  const CurrentGpu current(gpu_.index);
  cudaPointerAttributes found{};
  check(cudaPointerGetAttributes(&found, memory), "look up a pointer");
  if (found.type == cudaMemoryTypeManaged) return;
  if (found.type != cudaMemoryTypeDevice) reject("{} points to host memory, but must be on the GPU.", name);
  if (found.device != gpu_.index) {
    reject("{} is on GPU {}, but the context is for GPU {}.", name, found.device, gpu_.index);
  }
}

void Stream::zero(void* to, size_t bytes) {
  const CurrentGpu current(gpu_.index);
  check(cudaMemsetAsync(to, 0, bytes, handle_), "clear memory");
}

void Stream::copy(const void* from, void* to, size_t bytes) {
  const CurrentGpu current(gpu_.index);
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, handle_), "copy");
}

void Stream::submit(const std::function<void(const Call&)>& work, Call& call) {
  const CurrentGpu current(gpu_.index);
  const std::scoped_lock lock(submitting_);
  work(call);
}

void Stream::synchronize() {
  const CurrentGpu current(gpu_.index);
  check(cudaStreamSynchronize(handle_), "finish the stream's work");
}

cublasHandle_t Stream::cublas() {
  if (cublas_ != nullptr) return cublas_.get();
  cublasHandle_t made = nullptr;
  const cublasStatus_t status = cublasCreate(&made);
  // CUDA is known to work by now, so this is cuBLAS's other way to say that memory ran out.
  check(status == CUBLAS_STATUS_NOT_INITIALIZED ? CUBLAS_STATUS_ALLOC_FAILED : status, "start cuBLAS");
  auto owner = owned_on(gpu_.index, made, cublasDestroy);
  check(cublasSetStream(made, handle_), "give cuBLAS the stream");
  // In the default mode, environment variables can turn on TF32 or an emulation of f32.
  check(cublasSetMathMode(made, CUBLAS_PEDANTIC_MATH), "set cuBLAS's arithmetic");
  cublas_ = std::move(owner);
  return made;
}

}  // namespace anydnn::cuda
