#include <algorithm>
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

constexpr Layout layouts[] = {Layout::nchw, Layout::nhwc};
constexpr const char* fusions[] = {" ops=norm", " ops=norm_activation", " ops=norm_add_activation"};

constexpr Case cases[] = {
    {"one value in each channel", "norm x=1x5"},
    {"two values, where dx cancels", "norm x=2x3x1x1"},
    {"one channel", "norm x=3x1x9x11"},
    {"several pixels share a row, and some are left over", "norm x=2x3x7x13"},
    {"channels overrun a vector", "norm x=3x19x7x7"},
    {"more channels than a group holds", "norm x=5x530"},
    {"three spatial axes", "norm x=2x6x3x4x5"},
    {"a channel longer than a tile", "norm x=1x2x4133"},
    {"channels and pixels in whole quads", "norm x=3x20x6x6"},
    {"and enough of them to cut channels into chunks", "norm x=5x4x64x65"},
    {"an empty batch", "norm x=0x5x9"},
};

double largest_difference(const reference::Values& a, const reference::Values& b) {
  double largest = 0;
  for (int64_t i = 0; i < std::ssize(a.data); ++i) {
    if (std::isnan(a[i] - b[i])) return HUGE_VAL;
    largest = std::max(largest, std::abs(a[i] - b[i]));
  }
  return largest;
}

// With scale 1 and bias 0, and x replaced by change(channel, normal number).
Tester plain_training(const Dims& dims, Layout layout, const auto& change) {
  Tester tester({Norm{.x = dims, .layout = layout}, Pass::forward});
  std::ranges::fill(tester["scale"].data, 1);
  std::ranges::fill(tester["bias"].data, 0);
  reference::Values& x = tester["x"];
  const int64_t pixels = dims.elements() / dims[0] / dims[1];
  for (int64_t i = 0; i < dims.elements(); ++i) x[i] = static_cast<float>(change(i / pixels % dims[1], x[i]));
  return tester;
}

void expect_y_within(double tolerance, const Tester& tester) {
  const size_t y = tester.index_of("y");
  const Outputs expected = tester.expected();
  for (const Variant& variant : tester.variants()) {
    EXPECT_LE(largest_difference(tester.run(variant)[y], expected[y]), tolerance) << tester.describe(variant);
  }
}

TEST(Norm, AwkwardSizesMatchReference) {
  for (const auto& [why, text] : cases) {
    for (const char* fusion : fusions)
      EXPECT_TRUE(every_form_matches_reference(std::string(text) + fusion)) << why;
  }
}

TEST(Norm, RandomProblemsMatchReference) {
  Random random(first_seed());
  for (int i = 0; i < 100; ++i) {
    const Pass pass = random.pick(tested_passes(Norm()));
    const Norm norm = random_norm(random, pass);
    ASSERT_TRUE(Tester({norm, pass}, random_trial(random)).matches_reference());
  }
}

TEST(Norm, ChunksMatchReferenceAndKeepTheirBitsAtAnyThreadCount) {
  for (const char* text :
       {"norm x=3x3x83x89 layout=nchw", "norm x=3x7x61x59 layout=nhwc", "norm x=520x520"}) {
    for (const Pass pass : {Pass::forward, Pass::backward}) {
      const Problem problem{parse_problem(text, "ops=norm_add_activation").operation, pass};
      const Tester tester(problem, {.threads = 1});
      const Variant variant = tester.variants().front();
      EXPECT_TRUE(tester.matches_reference(variant));
      for (const int threads : {3, 8}) {
        EXPECT_TRUE(same_bits(tester.run(variant), Tester(problem, {.threads = threads}).run(variant)))
            << text;
      }
    }
  }
}

TEST(Norm, UsesWorkspaceForManyChunksButDoesWithout) {
  ANYDNN_SKIP_UNLESS_ON(Device::cpu);
  const Problem problem = parse_problem("norm x=1024x400");
  for (const size_t limit : {no_workspace_limit, size_t{0}}) {
    const Tester tester(problem, {.options = {.workspace_limit = limit}});
    const Variant variant = tester.variants().front();
    EXPECT_EQ(tester.plan(variant, {}).workspace_size() > 0, limit > 0);
    EXPECT_TRUE(tester.matches_reference(variant));
  }
}

TEST(Norm, ReferenceBackwardMatchesFiniteDifferences) {
  for (const char* fusion : fusions) {
    EXPECT_TRUE(matches_finite_differences(std::string("norm x=3x4x2x3") + fusion));
    EXPECT_TRUE(matches_finite_differences(std::string("norm x=7x2 activation=identity") + fusion));
  }
}

TEST(Norm, RunningVarianceIsUnbiasedAndSavedIsNot) {
  const std::vector<float> x{1, 2, 3, 6}, scale{2}, bias{1};
  std::vector<float> y(4), running_mean{1}, running_variance{2}, mean(1), inv_std(1);
  forward_from_host(tested_context(), Norm{.x = {4, 1}, .epsilon = 0.5},
                    {.x = x,
                     .scale = scale,
                     .bias = bias,
                     .y = y,
                     .running_mean = running_mean,
                     .running_variance = running_variance,
                     .saved_mean = mean,
                     .saved_inv_std = inv_std,
                     .momentum = 0.75});
  EXPECT_TRUE(holds(y, {-1, 0, 1, 4}));
  EXPECT_EQ(mean[0], 3);
  EXPECT_EQ(inv_std[0], 0.5);  // the variance is 14 / 4
  EXPECT_EQ(running_mean[0], 2.5);
  EXPECT_EQ(running_variance[0], 4);  // 2 / 4 + 3 / 4 * 14 / 3
}

TEST(Norm, LargeMeanCostsNoAccuracy) {
  for (const Layout layout : layouts) {
    expect_y_within(1e-5, plain_training({8, 5, 40, 41}, layout, [](int64_t, double v) { return 1e4 + v; }));
    expect_y_within(1e-5, plain_training({64, 512, 1, 1}, layout, [](int64_t c, double v) {
                      return c % 2 == 0 ? 1000.1 : 1000 + 0.1 * v;
                    }));
  }
}

TEST(Norm, OutlierAtTheStartCostsNoAccuracy) {
  for (const Layout layout : layouts) {
    Tester tester = plain_training({2, 3, 50, 50}, layout, [](int64_t, double v) { return v; });
    tester["x"][0] = 1e5;
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Norm, ConstantChannelsGiveExactlyTheBias) {
  constexpr double constants[] = {1000.1, -3e37, 0.1};
  for (const Layout layout : layouts) {
    expect_y_within(0,
                    plain_training({5, 3, 61, 67}, layout, [&](int64_t c, double) { return constants[c]; }));
  }
}

TEST(Norm, SumsOfMillionsStayAccurate) {
  constexpr int64_t count = 3'000'000;
  const std::vector<float> x(2 * count, 1), dy(2 * count, 0.1f), ones(2, 1), zeros(2, 0);
  std::vector<float> dx(2 * count), dscale(2), dbias(2);
  for (const std::string& simd : tested_targets()) {
    for (const Layout layout : layouts) {
      backward_from_host(tested_context(simd), Norm{.x = {1, 2, count}, .layout = layout},
                         {.x = x,
                          .dy = dy,
                          .scale = ones,
                          .bias = zeros,
                          .saved_mean = zeros,
                          .saved_inv_std = ones,
                          .dx = dx,
                          .dscale = dscale,
                          .dbias = dbias});
      for (const float sum : {dbias[0], dbias[1], dscale[0], dscale[1]}) EXPECT_NEAR(sum, 3e5, 3) << simd;
    }
  }
}

TEST(Norm, NanPassesThroughReluAndNowhereElse) {
  for (const char* layout : {"layout=nchw", "layout=nhwc"}) {
    Tester tester(parse_problem("norm x=2x19x5x5 ops=norm_add_activation pass=inference", layout));
    tester["x"].data.front() = tester["x"].data.back() = NAN;
    for (const Variant& variant : tester.variants()) {
      const std::vector<double> y = tester.run(variant)[tester.index_of("y")].data;
      EXPECT_TRUE(std::isnan(y.front()) && std::isnan(y.back()));
      EXPECT_EQ(std::ranges::count_if(y, [](double value) { return std::isnan(value); }), 2);
    }
  }
}

TEST(Norm, NanInTrainingSpoilsOnlyItsChannel) {
  for (const char* layout : {"layout=nchw", "layout=nhwc"}) {
    Tester tester(parse_problem("norm x=4x19x7x7 ops=norm_activation", layout));
    tester["x"].data.back() = NAN;
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Norm, EmptyBatchLeavesRunningStatisticsAndGivesZeroGradients) {
  Tester forward("norm x=0x5x9");
  const Outputs after = forward.run(forward.variants().front());
  for (const char* name : {"running_mean", "running_variance"}) {
    EXPECT_EQ(after[forward.index_of(name)].data, forward[name].data);
  }
  const Tester backward("norm x=0x5x9 epsilon=0 pass=backward");
  const Outputs gradients = backward.run(backward.variants().front());
  for (const char* name : {"dscale", "dbias"})
    EXPECT_EQ(gradients[backward.index_of(name)].data, std::vector(5, 0.0));
}

TEST(Norm, OneValueLeavesTheRunningVariance) {
  Tester tester("norm x=1x5x1x1");
  const Outputs after = tester.run(tester.variants().front());
  EXPECT_EQ(after[tester.index_of("running_variance")].data, tester["running_variance"].data);
  EXPECT_EQ(after[tester.index_of("y")].data, tester["bias"].data);
}

TEST(Norm, RefusesBadProblems) {
  EXPECT_TRUE(is_refused([] { parse_problem("norm x=8"); }, {"norm forward", "x [8]", "2 to 5"}));
  EXPECT_TRUE(
      is_refused([] { parse_problem("norm x=2x3 epsilon=-0.5"); }, {"epsilon is -0.5", "at least 0"}));
  EXPECT_TRUE(is_refused(
      [] {
        plan_forward(Context(), Norm{.x = {2, 3}, .epsilon = NAN});
      },
      {"epsilon is nan"}));
}

TEST(Norm, RefusedCallsLeaveRunningStatistics) {
  const auto plan = plan_forward(Context(), Norm{.x = {2, 3}});
  const std::vector<float> x{1, 2, 3, 4, 5, 6}, ones(3, 1), too_few(2, 1);
  std::vector<float> y(6), mean(3, 7), variance(3, 7);
  const Norm::Forward good{
      .x = x, .scale = ones, .bias = ones, .y = y, .running_mean = mean, .running_variance = variance};
  const auto running = [&](auto spoil) {
    return [=] {
      Norm::Forward args = good;
      spoil(args);
      plan.run(args);
    };
  };
  EXPECT_TRUE(is_refused(running([&](auto& args) { args.scale = too_few; }), {"scale holds 2", "needs 3"}));
  EXPECT_TRUE(is_refused(running([&](auto& args) { args.z = x; }), {"z was given", "no use"}));
  EXPECT_TRUE(is_refused(running([](auto& args) { args.running_variance = {}; }), {"both or neither"}));
  EXPECT_TRUE(is_refused(running([](auto& args) { args.momentum = 2; }), {"momentum is 2"}));
  EXPECT_TRUE(holds(mean, {7, 7, 7}));
  EXPECT_TRUE(holds(variance, {7, 7, 7}));
}

}  // namespace
}  // namespace anydnn::test
