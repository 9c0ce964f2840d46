// The limit of a layer that waits for memory: a copy over the same footprint that moves as many bytes.
//
// Each tensor counts once, and those that a norm must sum before it can write count twice.

#include <algorithm>
#include <cstring>
#include <memory>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#include "worker.h"

namespace anydnn::bench {
namespace {

constexpr int64_t block_bytes = 4096;

using Vector = long long __attribute__((vector_size(64)));
using Copy = void (*)(const Vector* from, Vector* to, int64_t count);

void with_library(const Vector* from, Vector* to, int64_t count) {
  std::memcpy(to, from, static_cast<size_t>(count) * sizeof(Vector));
}

void with_loop(const Vector* from, Vector* to, int64_t count) {
  for (int64_t i = 0; i < count; ++i) to[i] = ~from[i];  // or the compiler would call the library
}

#if defined(__x86_64__)
void past_the_caches(const Vector* from, Vector* to, int64_t count) {
#if defined(__AVX512F__)
  for (int64_t i = 0; i < count; ++i) _mm512_stream_si512(reinterpret_cast<__m512i*>(to + i), from[i]);
#else
  for (int64_t i = 0; i < 4 * count; ++i)
    _mm_stream_si128(reinterpret_cast<__m128i*>(to) + i, reinterpret_cast<const __m128i*>(from)[i]);
#endif
  _mm_sfence();
}
#endif

std::vector<Route> routes(const Job& job) {
  const bool is_norm = std::holds_alternative<Norm>(job.problem.operation);
  int64_t footprint = 0, moved = 0;
  for (const Operand& operand : job.operands) {
    if (operand.dims.empty() || operand.optional) continue;
    const int64_t bytes = operand.dims.elements() * static_cast<int64_t>(size_of(operand.dtype));
    const bool is_summed =
        is_norm && job.problem.pass != Pass::inference && (operand.name == "x" || operand.name == "dy");
    footprint += bytes;
    moved += is_summed ? 2 * bytes : bytes;
  }
  constexpr int64_t per_block = block_bytes / sizeof(Vector);
  const int64_t blocks = 1 + footprint / 2 / block_bytes, threads = job.context.threads();
  const auto memory = std::make_shared<Array>(job.context, Dims{2 * (blocks + 1) * block_bytes / 4});
  const auto route = [&](const char* name, Copy copy, int64_t parts) {
    return Route{name, [](size_t) {},
                 [=](size_t) {
                   Vector *const from = memory->data<Vector>(), *const to =
                                                                    from + blocks * per_block + per_block / 2;
                   for (int64_t left = 1 + moved / 2 / block_bytes; left > 0; left -= blocks) {
                     const int64_t count = std::min(left, blocks) * per_block / parts;
#pragma omp parallel for if (parts > 1)
                     for (int64_t part = 0; part < parts; ++part)
                       copy(from + part * count, to + part * count, count);
                   }
                 }};
  };
  std::memset(memory->data(), 1, static_cast<size_t>(2 * blocks * block_bytes));
  std::vector all{route("memcpy", with_library, threads), route("a loop", with_loop, threads),
                  route("a loop on one thread", with_loop, 1)};
#if defined(__x86_64__)
  all.push_back(route("streaming stores", past_the_caches, threads));
#endif
  return all;
}

}  // namespace
}  // namespace anydnn::bench

int main() {
  return anydnn::bench::serve({.version = "1", .routes = anydnn::bench::routes, .computes = false});
}
