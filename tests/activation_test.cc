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

constexpr const char* kinds[] = {"identity", "relu",  "sigmoid",    "tanh", "clipped_relu",
                                 "elu",      "swish", "leaky_relu", "gelu", "hard_swish"};

TEST(Activation, ReferenceBackwardMatchesFiniteDifferences) {
  for (const std::string kind : kinds)
    EXPECT_TRUE(matches_finite_differences("activation x=5x70 kind=" + kind));
}

// An error relative to the whole tensor would hide what happens to small results.
TEST(Activation, EachResultIsAccurateFromTinyInputsToHugeOnes) {
  for (const std::string kind : kinds) {
    for (const char* dtype : {" dtype=f32", " dtype=f64"}) {
      Tester tester("activation x=1000 kind=" + kind + dtype);
      // A GPU is given f32 in place of f64.
      const double tolerance =
          std::get<Activation>(tester.problem().operation).dtype == DataType::f64 ? 1e-13 : 1e-5;
      for (int64_t i = 0; i < 1000; ++i)
        tester["x"][i] = static_cast<float>((i % 2 == 0 ? 1 : -1) * std::pow(1.07, i - 500));
      tester["x"][0] = NAN;
      const std::vector<double> expected = tester.expected().back().data;
      for (const Variant& variant : tester.variants()) {
        const std::vector<double> y = tester.run(variant).back().data;
        ASSERT_TRUE(std::isnan(y[0])) << tester.describe(variant);
        for (size_t i = 1; i < y.size(); ++i)
          ASSERT_NEAR(y[i], expected[i], tolerance * std::abs(expected[i]) + 1e-33)
              << tester["x"].data[i] << tester.describe(variant);
      }
    }
  }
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
  EXPECT_TRUE(is_refused([] { parse_problem("activation x=4 kind=mish"); }, {"kind=mish", "identity, relu"}));
  EXPECT_TRUE(is_refused([] { parse_problem("activation x=4 coefficient=2"); }, {"relu has none"}));
  EXPECT_TRUE(is_refused([] { parse_problem("activation x=4 kind=elu coefficient=-1"); }, {"at least 0"}));
  std::vector<float> values(5);
  const Activation::Forward shifted{.x = {values.data(), {4}}, .y = {values.data() + 1, {4}}};
  EXPECT_TRUE(is_refused([&] { run_forward(Context(), Activation{.x = {4}}, shifted); },
                         {"y overlaps x", "same view"}));
}

}  // namespace
}  // namespace anydnn::test
