#pragma once

#include <memory>
#include <mutex>

#include "cuda/runtime/gpu.h"
#include "cuda/runtime/status.h"
#include "ops/backend.h"

namespace anydnn::cuda {

// A context's queue: the caller's stream, and what kernels on it need beside their arguments.
class Stream final : public Queue {
 public:
  static constexpr size_t scratch_bytes = size_t{16} << 20;

  Stream(const Gpu& gpu, cudaStream_t handle);

  int threads() const override { return 1; }

  std::shared_ptr<void> allocate(size_t bytes) override;
  void check_memory(std::string_view name, const void* memory) const override;

  void zero(void* to, size_t bytes) override;
  void copy(const void* from, void* to, size_t bytes) override;
  void submit(const std::function<void(const Call&)>& work, Call& call) override;

  void synchronize() override;

  // The rest is for algorithms, while submit() runs them.

  const Gpu& gpu() const { return gpu_; }
  cudaStream_t handle() const { return handle_; }
  // Dirty memory for partial sums, outside the workspace limit, so that a limit of 0 still fills the GPU.
  template <class T>
  T* scratch() const {
    return static_cast<T*>(scratch_.get());
  }
  // Set to this stream and to plain f32 arithmetic. It is made on first use, so ask before writing anything.
  cublasHandle_t cublas();

 private:
  const Gpu& gpu_;
  cudaStream_t handle_;
  // Keeps each call's kernels together on the stream, which is what lets all calls share what follows.
  std::mutex submitting_;
  std::shared_ptr<void> scratch_;
  std::shared_ptr<cublasContext> cublas_;
};

inline Stream& stream_of(const Call& call) { return static_cast<Stream&>(*call.queue); }

}  // namespace anydnn::cuda
