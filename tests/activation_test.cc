#include <cmath>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "anydnn/anydnn.h"
#include "support/gradient.h"
#include "support/holds.h"
#include "support/problems.h"
#include "support/refusal.h"
#include "support/sweep.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

constexpr Case cases[] = {
    {"one element", "activation x=1"},
    {"less than a vector", "activation x=2x3"},
    {"one more than a vector", "activation x=17"},
    {"long rows and a short rest", "activation x=5123"},
    {"whole quads, in several blocks", "activation x=40004"},
    {"a transposition with ragged edges", "activation x=2x19x17x18"},
    {"the highest rank", "activation x=2x3x2x1x2x3x2x2"},
    {"nothing", "activation x=3x0x4"},
};

TEST(Activation, AwkwardSizesMatchReference) {
  for (const auto& [why, text] : cases) {
    for (const char* kind : {" kind=identity", " kind=relu"}) {
      EXPECT_TRUE(every_form_matches_reference(std::string(text) + kind)) << why;
    }
  }
}

TEST(Activation, RandomProblemsMatchReference) {
  Random random(first_seed());
  for (int i = 0; i < 60; ++i) {
    const Activation activation = random_activation(random);
    const Pass pass = random.pick(passes(activation));
    ASSERT_TRUE(Tester({activation, pass}, random_trial(random)).matches_reference());
  }
}

TEST(Activation, TasksCoverALargeTensorOnce) {
  for (const Strides strides : {Strides::dense, Strides::arbitrary}) {
    const Trial trial{.recipe = {.scalars = {.alpha = -0.5, .beta = 1}}, .strides = strides, .threads = 3};
    EXPECT_TRUE(Tester("activation x=3x37x41x43 kind=identity", trial).matches_reference());
  }
}

TEST(Activation, ReferenceBackwardMatchesFiniteDifferences) {
  EXPECT_TRUE(matches_finite_differences("activation x=5x7 kind=relu"));
  EXPECT_TRUE(matches_finite_differences("activation x=5x7 kind=identity"));
}

TEST(Activation, ReluKeepsNanAndStopsTheGradientAtZero) {
  const std::vector<float> x{NAN, -INFINITY, -1, 0, 2, INFINITY}, dy{1, NAN, 3, 4, 5, 6};
  for (const std::string& simd : tested_targets()) {
    const Context context = tested_context(simd);
    std::vector<float> y(6), dx(6);
    forward_from_host(context, Activation{.x = {6}}, {.x = x, .y = y});
    backward_from_host(context, Activation{.x = {6}}, {.x = y, .dy = dy, .dx = dx});
    EXPECT_TRUE(holds(y, {NAN, 0, 0, 0, 2, INFINITY})) << simd;
    EXPECT_TRUE(holds(dx, {1, 0, 0, 0, 5, 6})) << simd;
  }
}

TEST(Activation, IdentityAddsABroadcastInput) {
  const std::vector<float> bias{10, 20};
  std::vector<float> y{1, 2, 3, 4, 5, 6};
  forward_from_host(tested_context(), Activation{.x = {3, 2}, .kind = ActivationKind::identity},
                    {.x = {bias.data(), DataType::f32, {3, 2}, {0, 1}}, .y = y, .alpha = 2, .beta = 1});
  EXPECT_TRUE(holds(y, {21, 42, 23, 44, 25, 46}));
}

TEST(Activation, RefusesBadInput) {
  EXPECT_TRUE(is_refused([] { plan_forward(Context(), Activation{}); }, {"activation forward", "1 to 8"}));
  EXPECT_TRUE(is_refused([] { parse_problem("activation x=4 kind=gelu"); }, {"kind=gelu", "identity, relu"}));
  std::vector<float> values(5);
  const Activation::Forward shifted{.x = {values.data(), {4}}, .y = {values.data() + 1, {4}}};
  EXPECT_TRUE(is_refused([&] { run_forward(Context(), Activation{.x = {4}}, shifted); },
                         {"y overlaps x", "same view"}));
}

}  // namespace
}  // namespace anydnn::test
