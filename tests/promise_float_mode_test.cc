// The floating-point mode belongs to the host: it changes no result, and every thread gets its own back.

#include <cfenv>
#include <limits>

#include "support/executors.h"
#include "support/problems.h"

namespace anydnn::test {
namespace {

// The mode shows in what arithmetic does, on any architecture.
bool rounds_upward() {
  const volatile float one = 1, tiny = 1e-20f;
  const volatile float sum = one + tiny;
  return sum > 1;
}

bool keeps_subnormals() {
  const volatile float least_normal = std::numeric_limits<float>::min();
  const volatile float half = least_normal / 2;
  return half * 2 == least_normal;
}

void rounding_upward(const std::function<void()>& work) {
  std::fesetround(FE_UPWARD);
  work();
  EXPECT_TRUE(rounds_upward());
  EXPECT_TRUE(keeps_subnormals());
  std::fesetround(FE_TONEAREST);
}

using FloatMode = testing::TestWithParam<Kind>;
ANYDNN_TEST_ALL_KINDS(FloatMode);

TEST_P(FloatMode, IsRestoredAndChangesNoBit) {
  const Tester tester(GetParam().large_problems().front(),
                      {.recipe = {.scalars = {.alpha = 0.3, .beta = 0.7}}});
  const std::vector<ContextOptions> contexts = {
      {.threads = 1}, {.threads = 3}, {.executor = std::make_shared<SpawningExecutor>(rounding_upward)}};
  for (const Variant& variant : tester.variants()) {
    if (variant.simd != simd_targets().front()) continue;
    const Outputs usual = tester.run(variant);
    for (const ContextOptions& context : contexts) {
      std::optional<GuardedCall> call;
      // The inputs are exact in their type, so that only the library has anything to round.
      rounding_upward([&] { call.emplace(tester.plan(variant, context), tester.inputs()).run(); });
      ASSERT_TRUE(same_bits(usual, call->outputs())) << tester.describe(variant);
    }
  }
}

TEST(Subnormals, CountAsZeroInKernels) {
  const std::vector<float> a(64, 1e-41f), b(64, 1e30f);
  std::vector<float> c{1};
  run_forward(Context(), Matmul{.a = {1, 64}, .b = {64, 1}}, {.a = a, .b = b, .c = c});
  EXPECT_EQ(c[0], 0);
  EXPECT_TRUE(keeps_subnormals());
}

}  // namespace
}  // namespace anydnn::test
