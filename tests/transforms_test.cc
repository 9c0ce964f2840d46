// Winograd and FFT on random problems, and the promise of locality, which every algorithm has to keep.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "support/all_near.h"
#include "support/problems.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

using reference::Values;

constexpr double nan = std::numeric_limits<double>::quiet_NaN(),
                 infinity = std::numeric_limits<double>::infinity();
constexpr Pass all_passes[] = {Pass::forward, Pass::inference, Pass::backward_data, Pass::backward_filter};

Conv random_3x3(Random& random) {
  const int64_t groups = random.one_in(6) ? 2 : 1, channels = random.size(70), pad = random.between(0, 3);
  const int64_t least = std::max<int64_t>(1, 3 - 2 * pad);
  return {.x = {random.size(3), groups * channels, least + random.size(20) - 1, least + random.size(20) - 1},
          .w = {groups * random.size(70), channels, 3, 3},
          .padding = {pad, random.between(pad, 3)},
          .groups = groups,
          .layout = random.pick({Layout::nchw, Layout::nhwc}),
          .dtype = random.one_in(4) ? DataType::f64 : DataType::f32};
}

double& at(Values& values, int64_t n, int64_t c, int64_t h, int64_t w) {
  return values[((n * values.dims[1] + c) * values.dims[2] + h) * values.dims[3] + w];
}

// Stricter than the usual judgement, in which one huge output would hide the errors of all the rest:
// each output is held to the size of its own terms, so that one whose terms are all zero must be zero.
testing::AssertionResult is_local(const Tester& tester) {
  Tester sizes = tester;
  for (const Operand& operand : operands(tester.problem())) {
    for (double& value : sizes[operand.name].data) value = std::abs(value);
  }
  const Values expected = tester.expected().back(), terms = sizes.expected().back();
  for (const Variant& variant : tester.variants()) {
    const Values actual = tester.run(variant).back();
    for (int64_t i = 0; i < expected.dims.elements(); ++i) {
      const bool same = actual[i] == expected[i] || (std::isnan(actual[i]) && std::isnan(expected[i]));
      if (same || (std::isfinite(expected[i]) && std::abs(actual[i] - expected[i]) <= 1e-3 * terms[i]))
        continue;
      return testing::AssertionFailure()
             << "output " << i << " is " << actual[i] << ", not " << expected[i] << "\n"
             << tester.describe(variant);
    }
  }
  return testing::AssertionSuccess();
}

Tester without_bias(std::string_view text, Pass pass, Layout layout = Layout::nhwc) {
  Problem problem = parse_problem(text);
  problem.pass = pass;
  std::get<Conv>(problem.operation).layout = layout;
  return Tester(problem, {.recipe = {.optional_operands = false}});
}

std::string_view image_of(Pass pass) { return pass == Pass::backward_data ? "dy" : "x"; }

TEST(Winograd, RandomProblemsMatchTheReference) {
  for (uint64_t seed = first_seed(); seed < first_seed() + 60; ++seed) {
    Random random(seed);
    const Problem problem{random_3x3(random), random.pick(all_passes)};
    ASSERT_TRUE(Tester(problem, random_trial(random)).matches_reference()) << "seed " << seed;
  }
}

TEST(Winograd, StaysAccurateWithManyChannelsOnSmallMaps) {
  for (const uint64_t seed : {5, 10, 12}) {
    for (const std::string_view text : {"conv x=2x4096x2x2 w=4096x4x4x4 transposed=true",
                                        "conv x=2x2048x4x4 w=2048x4x4x4 transposed=true"}) {
      EXPECT_TRUE(Tester(parse_problem(text, "layout=nhwc"), {.recipe = {.seed = seed}}).matches_reference());
    }
  }
}

TEST(Winograd, ManyPiecesFitTheScratchOfOneThread) {
  Tester tester("conv x=1x8x67x87 w=256x8x20x40 dtype=f64 layout=nhwc",
                {.options = {.algorithm = "winograd_4"}, .threads = 1});
  EXPECT_TRUE(tester.matches_reference({simd_targets().back(), "winograd_4"}));
}

TEST(Locality, NonFiniteValuesAndOutliersStayInTheirReceptiveField) {
  uint64_t seed = first_seed();
  for (const double poison : {nan, infinity, -3e30, 1e9}) {
    for (const Pass pass : all_passes) {
      Random random(seed++);
      Tester tester = without_bias("conv x=2x19x13x11 w=18x19x3x3 pad=1", pass,
                                   random.pick({Layout::nchw, Layout::nhwc}));
      Values& image = tester[image_of(pass)];
      at(image, 0, 17, 0, 0) = static_cast<float>(poison);  // a corner, which only some taps see
      at(image, 1, random.between(0, 16), random.between(1, 11), random.between(1, 9)) =
          static_cast<float>(poison);
      EXPECT_TRUE(is_local(tester)) << poison;
    }
  }
}

// Pieces, phases and frames each have their own way of mixing pixels.
TEST(Locality, HoldsForEveryGeometry) {
  uint64_t seed = first_seed();
  for (const std::string_view text :
       {"conv x=2x5x17x16 w=6x5x3x3 stride=2 pad=1", "conv x=1x5x15x16 w=6x5x7x5 pad=2",
        "conv x=1x4x14x15 w=4x4x3x3 dilation=2x3", "conv x=1x3x5x9x9 w=4x3x3x3x3 pad=1",
        "conv x=2x5x40 w=4x5x7 stride=2", "conv x=3x5x200 w=5x1x24 groups=5 pad=30",
        "conv x=1x1x20x20 w=3x1x5x6"}) {
    for (const double poison : {nan, -infinity, 1e9, 0.0}) {
      for (const Pass pass : all_passes) {
        Random random(seed++);
        Tester tester = without_bias(text, pass, random.pick({Layout::nchw, Layout::nhwc}));
        Values& image = tester[image_of(pass)];
        if (poison == 0) std::ranges::fill(image.data, 0);
        for (const int64_t index :
             {int64_t{0}, image.dims.elements() - 1, random.between(0, image.dims.elements() - 1)}) {
          image[index] = poison == 0 ? 1 : static_cast<float>(poison);
        }
        EXPECT_TRUE(is_local(tester)) << poison;
      }
    }
  }
}

TEST(Fft, TakesAFilterInPiecesAndFramesInSeveralRounds) {
  for (const std::string_view text :
       {"conv x=1x2x2500 w=2x1x2300 groups=2 pad=20", "conv x=1x1x2400 w=18x1x2300",
        "conv x=700x1x20 w=2x1x16", "conv x=1x2x70x60 w=2x1x40x41 groups=2"}) {
    for (const Pass pass : all_passes) {
      EXPECT_TRUE(Tester({parse_problem(text).operation, pass},
                         {.options = {.workspace_limit = 0, .algorithm = "fft"}})
                      .matches_reference());
    }
  }
}

TEST(Fft, ComputesFewResultsOfOrdinaryDataDirectly) {
  const Tester tester("conv x=4x16x1000 w=16x1x200 groups=16");
  const Plan plan = tester.plan({"", "fft"}, {.statistics = true});
  GuardedCall(plan, tester.inputs()).run();
  const Statistic row = plan.context().statistics().at(0);
  EXPECT_GT(row.direct_tiles, 0);
  EXPECT_LT(row.direct_tiles, row.tiles / 30);
}

TEST(Locality, AnOutlierThatEveryTapSeesDoesNotHideOneOnTheRim) {
  for (const std::string_view image : {"x", "dy"}) {
    for (const auto& [row, column] : {std::pair{0, 0}, {12, 4}, {5, 12}, {12, 12}}) {
      Tester tester = without_bias("conv x=2x4x13x13 w=4x4x3x3 pad=1", Pass::backward_filter);
      at(tester[image], 0, 3, row, column) = 0x1p30;
      at(tester[image], 1, 0, 6, 6) = 0x1p30;
      EXPECT_TRUE(is_local(tester)) << image << " at " << row << ", " << column;
    }
  }
}

TEST(Locality, ModerateOutliersThatMeetOnlyZerosLeaveTheFilterGradientAccurate) {
  Tester tester = without_bias("conv x=2x8x12x48 w=8x8x3x3 pad=1", Pass::backward_filter);
  for (int64_t i = 0; i < tester["x"].dims.elements(); ++i) {
    tester["x"][i] *= i % 6 == 2 ? 256 : 1;
    tester["dy"][i] *= i % 6 >= 1 && i % 6 <= 3 ? 0 : 1;
  }
  EXPECT_TRUE(tester.matches_reference());
}

TEST(Locality, AnOutlierThatMeetsOnlyZerosLeavesTheFilterGradientAlone) {
  Tester tester = without_bias("conv x=1x8x12x12 w=8x8x3x3", Pass::backward_filter);
  for (int64_t i = 0; i < tester["dy"].dims.elements(); ++i) tester["dy"][i] *= i % 10 < 5 ? 1 : 0;
  at(tester["x"], 0, 3, 5, 7) = 0x1p30;
  EXPECT_TRUE(is_local(tester));
}

TEST(Locality, OneNanSpoilsNineOutputsPerChannel) {
  Tester tester = without_bias("conv x=1x128x12x12 w=4x128x3x3 pad=1", Pass::forward);
  at(tester["x"], 0, 100, 6, 5) = nan;
  for (const Variant& variant : tester.variants()) {
    EXPECT_EQ(std::ranges::count_if(tester.run(variant).back().data, [](double y) { return std::isnan(y); }),
              4 * 9);
  }
}

TEST(Locality, InfinitiesOfOneSignDoNotCancel) {
  Tester tester = without_bias("conv x=1x128x6x6 w=16x128x3x3", Pass::forward);
  std::ranges::fill(tester["x"].data, infinity);
  for (double& weight : tester["w"].data) weight = std::abs(weight) + 0.125;
  for (const Variant& variant : tester.variants())
    EXPECT_TRUE(all_near(tester.run(variant).back().data, infinity));
}

TEST(Locality, WindowsOfZerosGiveExactlyZero) {
  for (const Pass pass : all_passes) {
    Tester tester = without_bias("conv x=2x16x16x16 w=16x16x3x3 pad=1", pass);
    Values& image = tester[image_of(pass)];
    std::ranges::fill(image.data, 0);
    at(image, 1, 4, 0, 9) = 1e6;
    EXPECT_TRUE(is_local(tester));
  }
}

TEST(Locality, AHugeWeightOverThePaddingSpoilsNothing) {
  for (const Pass pass : {Pass::forward, Pass::inference, Pass::backward_data}) {
    Tester tester = without_bias("conv x=1x8x12x12 w=8x8x3x3 pad=1", pass);
    at(tester["w"], 3, 2, 0, 0) = 0x1p33;
    EXPECT_TRUE(is_local(tester));
  }
}

TEST(Locality, AnInfiniteWeightKeepsItsSign) {
  for (const Pass pass : {Pass::forward, Pass::inference, Pass::backward_data}) {
    for (const size_t limit : {size_t{0}, no_workspace_limit}) {
      Tester tester({Conv{.x = {8, 16, 20, 20}, .w = {70, 16, 3, 3}}, pass},
                    {.options = {.workspace_limit = limit}});
      at(tester["w"], 68, 2, 1, 2) = infinity;
      EXPECT_TRUE(is_local(tester));
    }
  }
}

TEST(Locality, ValuesNearTheEndsOfTheRangeNeitherOverflowNorVanish) {
  for (const Pass pass : all_passes) {
    constexpr std::string_view small = "conv x=1x8x12x12 w=8x8x3x3",
                               long_filter = "conv x=1x2x90 w=2x1x20 groups=2";
    for (const auto& [text, scale] :
         {std::pair{small, 0x1p+123}, {small, 0x1p-112}, {long_filter, 0x1p+123}, {long_filter, 0x1p-112}}) {
      Tester tester = without_bias(text, pass);
      for (double& value : tester[image_of(pass)].data) value = (std::abs(value) > 0.01 ? value : 0) * scale;
      for (double& value : tester[pass == Pass::backward_filter ? "dy" : "w"].data)
        value *= scale > 1 ? 0x1p-60 : 0x1p+30;
      EXPECT_TRUE(tester.matches_reference()) << scale;
    }
  }
}

TEST(Locality, TwoSmallFactorsDoNotVanishInTheTransforms) {
  for (const Pass pass : all_passes) {
    Tester tester = without_bias("conv x=1x8x12x12 w=8x8x3x3", pass);
    for (const std::string_view factor :
         {image_of(pass), std::string_view(pass == Pass::backward_filter ? "dy" : "w")}) {
      for (double& value : tester[factor].data)
        value = std::copysign(1 + std::floor(std::abs(value) * 64) / 64, value) * 0x1p-57;
    }
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Locality, StatisticsShowTheTilesThatCrossedTheRatio) {
  const Context context({.statistics = true});
  const Conv conv{.x = {1, 8, 10, 10}, .w = {8, 8, 3, 3}};
  std::vector<float> x(800, 1), w(576, 1), y(512);
  const auto plan = plan_forward(context, conv, {.algorithm = "winograd_4"});
  for (const float corner : {1024.F, 1025.F}) {
    x[0] = corner;
    plan.run({.x = x, .w = w, .y = y});
  }
  const Statistic row = context.statistics().at(0);
  EXPECT_EQ(row.tiles, 8);
  EXPECT_EQ(row.direct_tiles, 1);
}

}  // namespace
}  // namespace anydnn::test
