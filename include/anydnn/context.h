#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "anydnn/executor.h"
#include "anydnn/export.h"
#include "anydnn/statistics.h"
#include "anydnn/tensor.h"

struct CUstream_st;  // what a cudaStream_t points to

namespace anydnn {

// "0.1.0"
ANYDNN_API std::string_view version();

// The instruction sets that this build holds and this CPU runs, the best first: "avx2", "sse4", "portable".
ANYDNN_API std::vector<std::string> simd_targets();

struct ContextOptions {
  static constexpr int current_gpu = -1;

  Device device = Device::cpu;

  // For Device::cuda.

  // As CUDA numbers them. By default the stream's, or without one the calling thread's current GPU.
  int gpu = current_gpu;
  // All the context's work goes on this stream, which stays yours. Null is CUDA's legacy default stream.
  CUstream_st* stream = nullptr;

  // For Device::cpu.

  // 0 means ANYDNN_NUM_THREADS, else OMP_NUM_THREADS, else what affinity and the cgroup's quota allow.
  int threads = 0;
  // Your own pool, in place of anydnn's. `threads` must then stay 0.
  std::shared_ptr<Executor> executor{};
  // One of simd_targets(). Empty means ANYDNN_SIMD, else the best.
  std::string simd{};

  // Times every call, for Context::statistics(). On a GPU, each call then waits for its result.
  bool statistics = false;

  // Plans follow the rankings that this file holds when the context is made, and tune() adds to it. It need
  // not exist yet; a damaged or newer one is refused. Empty means ANYDNN_TUNING_FILE, else none. Trouble with
  // the variable's file is only a warning on standard error.
  std::string tuning_file{};
};

// A device, its threads or its stream, a pool of workspace, tuned rankings and the statistics. Copies share
// them, plans keep them alive, and any number of threads may use them at once.
class ANYDNN_API Context {
 public:
  explicit Context(const ContextOptions& options = {});
  explicit Context(Device device) : Context(ContextOptions{.device = device}) {}

  // No moves, so that there is no such thing as an empty context.
  Context(const Context&) = default;
  Context& operator=(const Context&) = default;

  Device device() const;
  int threads() const;
  // What the planner knows about the device, as names and values for people.
  std::vector<std::pair<std::string, std::string>> properties() const;

  // Calls on a GPU return before they are done. This waits for them, and reports any that failed.
  void synchronize() const;

  std::vector<Statistic> statistics() const;
  void reset_statistics() const;

  struct State;
  State& state() const { return *state_; }  // opaque outside the library

 private:
  std::shared_ptr<State> state_;
};

}  // namespace anydnn
