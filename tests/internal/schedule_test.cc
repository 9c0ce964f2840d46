// Convolution is blocked by the machine's caches and vectors, so it is tested here on machines unlike this
// one.

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <random>
#include <set>
#include <tuple>
#include <vector>

#include "cpu/conv/algorithms.h"
#include "cpu/runtime/thread_pool.h"

namespace anydnn::cpu {
namespace {

constexpr int64_t KiB = 1024, MiB = 1024 * KiB;
constexpr Pass all_passes[] = {Pass::inference, Pass::forward, Pass::backward_data, Pass::backward_filter};

std::vector<Machine> machines(Simd simd) {
  return {{simd, 256 * KiB, 4 * MiB}, {simd, 1 * MiB, 32 * MiB}, {simd, 2 * MiB, 256 * MiB}};
}

Offer winograd_offer(const Request& request, const Machine& machine, int tile) {
  const ConvJob job(request, machine);
  return job.pass == Pass::backward_filter ? offer_winograd_gradient(job, machine, tile)
                                           : offer_winograd(job, machine, tile);
}

// Runs an offer on seeded inputs. A kernel that outgrows its scratch or workspace throws.
std::vector<float> result_of(const Offer& offer, const Problem& problem) {
  std::minstd_rand random(1);
  std::vector<std::vector<std::byte>> values;
  const auto executor = pool_executor(2);
  TileCounts tiles;
  const auto aligned = [](std::vector<std::byte>& bytes) {
    return bytes.data() + (-reinterpret_cast<uintptr_t>(bytes.data()) % workspace_alignment);
  };
  std::vector<std::byte> workspace(offer.workspace_bytes + workspace_alignment),
      prepared(offer.prepared_bytes + workspace_alignment);
  Call call{.workspace = aligned(workspace),
            .prepared = aligned(prepared),
            .executor = executor.get(),
            .tiles = &tiles};
  std::span<float> data;
  for (const Operand& operand : operands(problem)) {
    const auto size = static_cast<size_t>(operand.dims.elements());
    data = {
        reinterpret_cast<float*>(aligned(values.emplace_back(size * sizeof(float) + workspace_alignment))),
        size};
    for (float& value : data) value = static_cast<float>(random() % 2001) / 1000 - 1;
    if (!operand.dims.empty())
      call.tensors[values.size() - 1] = Tensor(data.data(), operand.dims, operand.layout);
  }
  if (offer.prepare) offer.prepare(call);
  offer.run(call);
  EXPECT_LE(tiles.direct, tiles.all / 10);
  return {data.begin(), data.end()};
}

double relative_distance(const std::vector<float>& actual, const std::vector<float>& expected) {
  double off = 0, size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    off += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(off / size);
}

TEST(Schedules, ThereIsAlwaysOneWithinTheLimit) {
  std::vector<Simd> targets = usable_simd();
  if ((HWY_TARGETS & HWY_AVX3) != 0) targets.push_back(Simd::avx512);  // planning runs none of its code
  std::minstd_rand random(1);
  const auto size = [&](int doublings) {
    return static_cast<int64_t>(6 + random() % (4U << random() % doublings));
  };
  for (int round = 0; round < 300; ++round) {
    const int64_t channels = size(10);
    const Problem problem{Conv{.x = {size(3), channels, size(7), size(7)},
                               .w = {size(10), channels, 3, 3},
                               .stride = {1, 1},
                               .padding = {1, 1},
                               .dilation = {1, 1},
                               .dtype = round % 2 == 0 ? DataType::f32 : DataType::f64},
                          all_passes[round % 3]};
    for (const Simd simd : targets) {
      for (const Machine& machine : machines(simd)) {
        for (const size_t limit : {size_t{0}, size_t{1} << 20, no_workspace_limit}) {
          const Offer offer = winograd_offer({problem, limit}, machine, 2 + round % 5);
          if (offer.declined.starts_with("would take tiles")) continue;
          ASSERT_TRUE(offer.declined.empty() && std::isfinite(offer.seconds) &&
                      offer.workspace_bytes <= std::min<size_t>(limit, 64 * MiB))
              << to_string(problem) << " on " << to_string(simd) << " with an L2 of " << machine.l2_bytes;
        }
      }
    }
  }
}

// Returns the kinds of schedule that it met.
std::set<std::string> expect_agreement_with_implicit_gemm(Simd simd) {
  std::set<std::string> seen;
  std::set<std::tuple<std::string, Pass, int64_t>> tried;
  for (const char* text :
       {"conv x=4x24x50x50 w=40x24x3x3 pad=1 layout=nhwc", "conv x=2x520x14x14 w=200x520x3x3",
        "conv x=6x320x40x40 w=200x320x3x3 layout=nhwc", "conv x=1x400x44x44 w=400x400x3x3 layout=nhwc"}) {
    for (const Pass pass : all_passes) {
      Problem problem = parse_problem(text);
      problem.pass = pass;

      std::vector<float> expected;
      for (const Machine& machine : machines(simd)) {
        for (const auto& [tile, limit] : {std::pair{6, size_t{0}},
                                          {2, no_workspace_limit},
                                          {3, no_workspace_limit},
                                          {6, no_workspace_limit}}) {
          const Offer offer = winograd_offer({problem, limit}, machine, tile);
          if (!offer.declined.empty()) continue;
          const std::string kind = offer.detail.substr(offer.detail.find("; ") + 2);
          if (offer.workspace_bytes > limit || !tried.emplace(kind, pass, machine.l2_bytes).second) continue;
          if (expected.empty())
            expected = result_of(algorithms(Conv(), pass).front().offer({problem}, machine), problem);
          EXPECT_LT(relative_distance(result_of(offer, problem), expected), 1e-5)
              << to_string(problem) << "\n"
              << offer.detail;
          seen.insert(kind);
        }
      }
    }
  }
  return seen;
}

TEST(Schedules, EachKindAgreesWithImplicitGemm) {
  const std::set<std::string> all_kinds{"fused input, fused filter",
                                        "fused input, prepared filter",
                                        "fused input, staged filter",
                                        "staged input, fused filter",
                                        "staged input, prepared filter",
                                        "staged input, staged filter",
                                        "fused tiles",
                                        "staged tiles"};
  for (const Simd simd : usable_simd()) {
    if (simd == Simd::avx2) {  // the problems are chosen for its vectors
      EXPECT_EQ(expect_agreement_with_implicit_gemm(simd), all_kinds);
    } else if (simd == usable_simd().front()) {
      expect_agreement_with_implicit_gemm(simd);
    }
  }
}

// Images that overflow the cache are fetched ahead, and written past it.
TEST(SmallCaches, ChangeNoResult) {
  for (const char* text : {"conv x=2x16x30x30 w=96x16x1x1", "conv x=2x3x30x30 w=48x3x3x3 pad=1",
                           "conv x=2x32x40x40 w=32x1x5x5 groups=32 stride=2 pad=2"}) {
    for (const Pass pass : {Pass::forward, Pass::backward_data, Pass::backward_filter}) {
      const Problem problem{parse_problem(text, "layout=nhwc").operation, pass};
      const std::span<const Algorithm> all = algorithms(Conv(), pass);
      for (const Simd simd : usable_simd()) {
        const std::vector<float> expected =
            result_of(all.front().offer({problem}, machines(simd).back()), problem);
        for (const Algorithm& algorithm : all) {
          const Offer offer = algorithm.offer({problem}, {simd, 256 * KiB, 64 * KiB});
          if (!offer.declined.empty()) continue;
          EXPECT_LT(relative_distance(result_of(offer, problem), expected), 1e-5)
              << algorithm.name << " on " << to_string(problem);
        }
      }
    }
  }
}

}  // namespace
}  // namespace anydnn::cpu
