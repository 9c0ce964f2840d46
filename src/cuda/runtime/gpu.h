#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "anydnn/context.h"

namespace anydnn::cuda {

// Some kernels in a row, as the cost model sees them.
struct Work {
  double flops = 0;
  double bytes = 0;
  double launches = 1;
};

// What the planner knows about one GPU.
struct Gpu {
  int index = 0;
  std::string name;
  int architecture = 0;  // 90 for sm_90
  int processors = 0;    // streaming multiprocessors
  size_t memory_bytes = 0, l2_bytes = 0;
  double flops_per_second = 0, bytes_per_second = 0;  // the peaks, in f32

  double seconds(const Work& work) const;
};

// The GPU that the options mean. Throws if there is no driver or no such GPU.
int choose_gpu(const ContextOptions& options);

// Throws if the GPU is older than the kernels need.
Gpu describe_gpu(int index);

// Makes a GPU the calling thread's current one, and then puts the caller's choice back.
class CurrentGpu {
 public:
  explicit CurrentGpu(int index);
  ~CurrentGpu();
  CurrentGpu(const CurrentGpu&) = delete;
  CurrentGpu& operator=(const CurrentGpu&) = delete;

 private:
  std::optional<void*> replaced_;  // the driver's context, which may be null
};

}  // namespace anydnn::cuda
