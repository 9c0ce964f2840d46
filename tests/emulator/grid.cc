// Runs a kernel on the CPU: one block after another, and each of its threads as a fiber.
//
// A thread runs until it ends or has to wait, at a barrier or a shuffle. Nothing else keeps threads in step,
// and both blocks and threads take their turns in a fresh random order every time. So a thread that reads
// what another writes, without a barrier between them, soon reads too early or too late.
//
// ANYDNN_TEST_SEED changes the orders. ANYDNN_TEST_SKIP_BARRIER=file:line takes one barrier out.
// ANYDNN_TEST_PROCESSORS gives the GPU another size, which changes how work is cut.

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "devices.h"
#include "emulator/cuda_language.h"
#include "emulator/fiber.h"

dim3 threadIdx, blockIdx;

namespace anydnn::emulator {
namespace {

constexpr unsigned warp_size = 32, max_threads = 1024;

std::string environment(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// Two small GPUs, so that tests reach a second one, exhaust their memory, and cut sums at modest sizes.
[[maybe_unused]] const hostcuda::Model& model =
    hostcuda::model() = {.devices = 2,
                         .processors = std::stoi(environment("ANYDNN_TEST_PROCESSORS", "12")),
                         .memory_bytes = size_t{1} << 30};

[[noreturn]] void crash(const char* reason) {
  static_cast<void>(
      std::fprintf(stderr, "emulator: %s, in block (%u, %u)\n", reason, blockIdx.x, blockIdx.y));
  std::abort();
}

struct Barrier {
  const char* file = nullptr;
  int line = 0;

  bool operator==(const Barrier&) const = default;
};

void run_threads_for_ever();

struct Thread {
  enum class State { at_barrier, at_shuffle, ended };

  Fiber fiber{run_threads_for_ever};
  State state = State::ended;
  Barrier barrier{};
  unsigned offered = 0, source_lane = 0, received = 0;
};

class Scheduler {
 public:
  void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& kernel) {
    kernel_ = &kernel;
    block_ = std::span(threads_).first(config.blockDim.x);
    std::vector<uint64_t> blocks(uint64_t{config.gridDim.x} * config.gridDim.y);
    std::iota(blocks.begin(), blocks.end(), 0);
    std::ranges::shuffle(blocks, random_);
    for (const uint64_t block : blocks) {
      blockIdx = dim3(block % config.gridDim.x, block / config.gridDim.x, 0);
      run_block();
    }
  }

  // The rest is called from within a thread.

  void run_thread() {
    (*kernel_)();
    wait(Thread::State::ended);
  }

  void meet_block(const Barrier& barrier) {
    if (barrier.line == skipped_line_ && std::string_view(barrier.file).ends_with(skipped_file_)) return;
    current().barrier = barrier;
    wait(Thread::State::at_barrier);
  }

  unsigned exchange(unsigned value, unsigned source_lane) {
    current().offered = value;
    current().source_lane = source_lane;
    wait(Thread::State::at_shuffle);
    return current().received;
  }

 private:
  Thread& current() { return block_[threadIdx.x]; }

  void wait(Thread::State state) {
    current().state = state;
    current().fiber.yield();
  }

  static bool all_are(std::span<const Thread> threads, Thread::State state) {
    return std::ranges::all_of(threads, [&](const Thread& thread) { return thread.state == state; });
  }

  void release(std::span<Thread> threads) {
    for (Thread& thread : threads) ready_.push_back(static_cast<unsigned>(&thread - block_.data()));
  }

  void run_block() {
    for (release(block_); !ready_.empty();) {
      std::ranges::shuffle(ready_, random_);
      for (const unsigned index : ready_) {
        threadIdx = dim3(index, 0, 0);
        current().fiber.resume();
      }
      ready_.clear();
      complete_shuffles();
      if (ready_.empty() && !all_are(block_, Thread::State::ended)) complete_barrier();
    }
  }

  void complete_shuffles() {
    for (size_t first = 0; first < block_.size(); first += warp_size) {
      const std::span<Thread> warp = block_.subspan(first, warp_size);
      if (!all_are(warp, Thread::State::at_shuffle)) continue;
      for (Thread& thread : warp) thread.received = warp[thread.source_lane].offered;
      release(warp);
    }
  }

  void complete_barrier() {
    const auto is_with_the_first = [&](const Thread& thread) {
      return thread.barrier == block_.front().barrier;
    };
    if (!all_are(block_, Thread::State::at_barrier) || !std::ranges::all_of(block_, is_with_the_first)) {
      crash("some threads wait at a barrier or a shuffle that others never reach");
    }
    release(block_);
  }

  std::vector<Thread> threads_{max_threads};
  std::span<Thread> block_;
  std::vector<unsigned> ready_;
  const std::function<void()>* kernel_ = nullptr;
  std::minstd_rand random_{static_cast<unsigned>(std::stoull(environment("ANYDNN_TEST_SEED", "1")))};
  const std::string skipped_ = environment("ANYDNN_TEST_SKIP_BARRIER", ":0");
  const std::string skipped_file_ = skipped_.substr(0, skipped_.rfind(':'));
  const int skipped_line_ = std::stoi(skipped_.substr(skipped_.rfind(':') + 1));
};

// Only under hostcuda's lock. Never destroyed, since its fibers never end.
Scheduler& scheduler() {
  static Scheduler& instance = *new Scheduler;
  return instance;
}

void run_threads_for_ever() {
  for (;;) scheduler().run_thread();
}

}  // namespace

cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  const dim3 grid = config.gridDim, block = config.blockDim;
  const bool fits_a_gpu = grid.x >= 1 && grid.x < 1U << 31 && grid.y >= 1 && grid.y < 1U << 16 &&
                          block.x >= 1 && block.x <= max_threads;
  if (!fits_a_gpu) return cudaErrorInvalidConfiguration;
  if (grid.z != 1 || block.y != 1 || block.z != 1 || block.x % warp_size != 0)
    crash("a grid of a shape that is not emulated");
  return hostcuda::enqueue(config.stream,
                           [config, kernel = std::move(thread)] { scheduler().run_grid(config, kernel); });
}

}  // namespace anydnn::emulator

void __syncthreads(const char* file, int line) { anydnn::emulator::scheduler().meet_block({file, line}); }

unsigned __shfl_down_sync(unsigned mask, unsigned value, unsigned distance, int width) {
  using namespace anydnn::emulator;
  if (mask != ~0U) crash("a shuffle of part of a warp, which is not emulated");
  const unsigned lane = threadIdx.x % warp_size;
  const bool has_source = lane % width + distance < static_cast<unsigned>(width);
  return scheduler().exchange(value, has_source ? lane + distance : lane);
}
