// Prints the f32 GFLOP/s that the given number of threads reach with nothing but multiply-adds in registers.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

// Enough independent chains to cover the latency of every FMA unit, and few enough to stay in registers.
#if defined(__AVX512F__)
constexpr int vector_bytes = 64, chains = 24;
#elif defined(__AVX__)
constexpr int vector_bytes = 32, chains = 12;
#elif defined(__aarch64__)
constexpr int vector_bytes = 16, chains = 24;
#else
constexpr int vector_bytes = 16, chains = 12;
#endif

using Vector = float __attribute__((vector_size(vector_bytes)));
constexpr int lanes = vector_bytes / sizeof(float);
constexpr int steps = 5'000'000;
constexpr int rounds = 15;

void multiply_and_add() {
  volatile float opaque = 0.5F;  // keeps the compiler from knowing the answer
  const Vector factor = Vector{} + opaque;
  std::array<Vector, chains> sums{};
  for (Vector& sum : sums) sum += opaque;
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = sum * factor + factor;
  }
  for (const Vector& sum : sums) {
    for (int lane = 0; lane < lanes; ++lane) opaque = sum[lane];
  }
}

double gflops_per_second(int threads) {
  const auto start = std::chrono::steady_clock::now();
  std::vector<std::thread> team(static_cast<size_t>(threads));
  for (std::thread& thread : team) thread = std::thread(multiply_and_add);
  for (std::thread& thread : team) thread.join();
  const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
  return 2.0 * lanes * chains * steps * threads / time.count();
}

}  // namespace

int main(int argc, char** argv) {
  const auto threads = argc == 2 ? static_cast<int>(std::strtol(argv[1], nullptr, 10)) : 0;
  if (threads < 1) {
    static_cast<void>(std::fputs("usage: bench_fma_limit THREADS\n", stderr));
    return 2;
  }
  double best = 0;
  for (int round = 0; round < rounds; ++round) best = std::max(best, gflops_per_second(threads));
  std::printf("%.1f\n", best);
}
