// The CUDA tests rely on the emulator's traps, so each is shown to spring.

#include <array>
#include <set>

#include <gtest/gtest.h>

#include "emulator/cuda_language.h"

namespace anydnn::emulator {
namespace {

using Values = std::array<unsigned, 64>;

Values run(void (*kernel)(Values*)) {
  Values values{};
  const cudaLaunchConfig_t config{.blockDim = dim3(values.size())};
  EXPECT_EQ(cudaLaunchKernelEx(&config, kernel, &values), cudaSuccess);
  EXPECT_EQ(values, Values()) << "it ran before anybody waited";
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  return values;
}

template <bool with_barrier>
__global__ void reverse(Values* values) {
  __shared__ unsigned mirror[64];
  mirror[threadIdx.x] = 0;
  __syncthreads();
  mirror[63 - threadIdx.x] = threadIdx.x;
  if (with_barrier) __syncthreads();
  (*values)[threadIdx.x] = mirror[threadIdx.x];
}

TEST(Emulator, OnlyABarrierOrdersSharedMemory) {
  const Values reversed = run(reverse<true>);
  for (unsigned i = 0; i < 64; ++i) EXPECT_EQ(reversed[i], 63 - i);
  EXPECT_EQ(std::set({reversed, run(reverse<false>), run(reverse<false>)}).size(), 3U);
}

TEST(Emulator, AShuffleStaysWithinItsWidth) {
  const Values got =
      run([](Values* values) { (*values)[threadIdx.x] = __shfl_down_sync(~0U, threadIdx.x, 3, 8); });
  for (unsigned i = 0; i < 64; ++i) EXPECT_EQ(got[i], i % 8 < 5 ? i + 3 : i);
}

TEST(Emulator, RefusesGridsThatNoGpuTakes) {
  for (const cudaLaunchConfig_t& config :
       {cudaLaunchConfig_t{dim3(0), dim3(32)}, {dim3(1, 65536), dim3(32)}, {dim3(1), dim3(1056)}}) {
    EXPECT_EQ(cudaLaunchKernelEx(&config, reverse<true>, nullptr), cudaErrorInvalidConfiguration);
  }
}

TEST(EmulatorDeathTest, ThreadsMustMeetAtOneBarrier) {
  const auto one_leaves = [](Values*) {
    if (threadIdx.x != 5) __syncthreads();
  };
  const auto two_barriers = [](Values*) {
    if (threadIdx.x < 32) __syncthreads();
    if (threadIdx.x >= 32) __syncthreads();
  };
  const auto half_a_warp = [](Values*) {
    if (threadIdx.x < 16) __shfl_down_sync(~0U, 0, 1, 32);
  };
  EXPECT_DEATH(run(one_leaves), "others never reach");
  EXPECT_DEATH(run(two_barriers), "others never reach");
  EXPECT_DEATH(run(half_a_warp), "others never reach");
}

}  // namespace
}  // namespace anydnn::emulator
