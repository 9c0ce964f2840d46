#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/values.h"
#include "support/all_near.h"
#include "support/problems.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

struct Case {
  std::string_view why;
  std::string_view text;
};

constexpr Case cases[] = {
    {"one output pixel", "conv x=1x1x3x3 w=1x1x3x3"},
    {"channels overrun a vector", "conv x=2x17x9x9 w=5x17x3x3 pad=1"},
    {"filters overrun a panel", "conv x=1x8x13x7 w=67x8x3x3 pad=2x0"},
    {"the channels are summed in several blocks", "conv x=1x530x4x4 w=18x530x3x3 pad=1"},
    {"the filters are taken in several blocks", "conv x=1x9x5x5 w=530x9x3x3"},
    {"the taps are summed in several blocks", "conv x=1x2x12x12 w=3x2x9x9 pad=1"},
    {"rows are wider than a strip", "conv x=1x5x4x150 w=6x5x3x3 pad=1"},
    {"stride drops the last row", "conv x=1x4x8x8 w=4x4x3x3 stride=2"},
    {"stride exceeds the filter, so some of dx meets no tap", "conv x=2x4x9x10 w=8x4x1x2 stride=3x4"},
    {"stride exceeds the image", "conv x=2x3x4x4 w=2x3x3x3 stride=1000000 pad=1"},
    {"stride and dilation share a factor", "conv x=1x3x17x17 w=4x3x3x3 stride=4x2 dilation=2x4 pad=3"},
    {"whole windows lie in the padding", "conv x=1x3x4x4 w=2x3x3x3 pad=5"},
    {"the image is all padding", "conv x=2x3x0x4 w=2x3x3x3 pad=2"},
    {"pointwise, so the axes join", "conv x=3x20x5x7 w=33x20x1x1"},
    {"pointwise with padding", "conv x=2x8x3x3 w=8x8x1x1 pad=1x0 stride=2x1"},
    {"a single column", "conv x=2x8x11x1 w=8x8x3x1"},
    {"groups", "conv x=2x18x7x7 w=12x9x3x3 groups=2 pad=1"},
    {"depthwise and dilated", "conv x=1x6x11x11 w=6x1x3x3 groups=6 dilation=2"},
    {"one axis", "conv x=2x5x40 w=7x5x4 stride=2 pad=3"},
    {"three axes", "conv x=1x4x5x6x7 w=5x4x3x2x3 stride=1x2x1 pad=1"},
    {"dy is far smaller than dx", "conv x=9x5x7x9 w=20x5x7x8"},
    {"and has phases of two lengths", "conv x=9x6x3x23 w=20x3x3x19 stride=2 groups=2"},
    {"channels and filters in whole quads", "conv x=2x8x6x6 w=12x8x3x3 pad=1"},
    {"pixels in whole quads too, over several large tiles", "conv x=2x68x28x28 w=128x68x1x1"},
    {"groups that start within a quad", "conv x=2x12x4x4 w=12x4x1x1 groups=3 pad=1x0"},
    {"a stride and a padding near their limits", "conv x=1x4x3 w=4x4x2 stride=2147483646 pad=2147483646"},
    {"a stem", "conv x=2x3x23x40 w=20x3x7x7 stride=2 pad=3"},
    {"a head, with channels in several copies", "conv x=1x150x9x21 w=3x150x3x3 pad=1"},
    {"depthwise, over panels and a ragged vector", "conv x=2x85x9x9 w=85x1x3x3 groups=85 pad=1 stride=2"},
    {"a channel multiplier", "conv x=1x19x7x7 w=57x1x3x3 groups=19 pad=1"},
    {"narrow groups in several blocks", "conv x=1x680x4x5 w=850x4x3x3 groups=170 pad=1"},
    {"a filter in pieces of two lengths", "conv x=1x5x19x23 w=6x5x7x11 pad=3"},
    {"pieces of whole blocks, which skip points", "conv x=1x128x13x13 w=17x128x3x3 stride=2 pad=1"},
    {"uneven padding and a reversed filter",
     "conv x=2x4x9x8 w=5x4x4x3 pad=0x2 pad_after=3x0 mode=convolution"},
    {"a long filter over a longer signal", "conv x=3x1x700 w=18x1x60"},
    {"a causal filter as long as its signal", "conv x=1x3x130 w=3x1x130 groups=3 pad=129 pad_after=0"},
    {"a large filter over a small map", "conv x=3x2x12x14 w=2x1x15x15 groups=2 pad=7"},
    {"depthwise, where the last vector overlaps the one before",
     "conv x=2x37x6x17 w=37x1x3x3 groups=37 pad=1"},
    {"rows long enough to be products of their own", "conv x=2x2x3x290 w=3x2x2x3 pad=1"},
    {"a row of taps longer than a running sum", "conv x=1x2x500 w=2x2x401 pad=20"},
    {"planes in whole vectors, which are read in place", "conv x=2x400x8x8 w=13x400x1x1"},
    {"strided and pointwise, so most of dx has no taps", "conv x=2x70x9x14 w=75x70x1x1 stride=2"},
    {"an empty batch", "conv x=0x3x8x8 w=4x3x3x3"},
};

Problem with(std::string_view text, Pass pass, std::string_view fields = "") {
  Problem problem = parse_problem(text, fields);
  problem.pass = pass;
  return problem;
}

class ConvPass : public testing::TestWithParam<Pass> {};

TEST_P(ConvPass, MatchesTheReferenceInBothLayouts) {
  for (const auto& [why, text] : cases) {
    EXPECT_TRUE(Tester(with(text, GetParam(), "layout=nhwc")).matches_reference()) << why;
    EXPECT_TRUE(Tester(with(text, GetParam(), "layout=nchw")).matches_reference()) << why;
  }
}

TEST_P(ConvPass, BlendsIntoAnyStridesInDoublePrecision) {
  for (const auto& [why, text] : cases) {
    const Trial trial{.recipe = {.scalars = {.alpha = -0.5, .beta = 2}}, .strides = Strides::arbitrary};
    EXPECT_TRUE(Tester(with(text, GetParam(), "dtype=f64"), trial).matches_reference()) << why;
  }
}

TEST_P(ConvPass, StrictMathIsExactOnSmallIntegers) {
  for (uint64_t seed = first_seed(); seed < first_seed() + 100; ++seed) {
    Random random(seed);
    Conv conv = random_conv(random, GetParam());
    if (conv.activation != ActivationKind::identity)
      conv.activation = ActivationKind::relu;  // the others round
    const Tester tester({conv, GetParam()}, {.recipe = {.seed = seed, .data = check::Data::integers},
                                             .options = {.math = Math::strict}});
    Outputs expected = tester.expected();
    for (double& value : expected.back().data)
      value = check::rounded(value, std::get<Conv>(tester.problem().operation).dtype);
    for (const Variant& variant : tester.variants()) {
      ASSERT_EQ(tester.run(variant).back().data, expected.back().data) << tester.describe(variant);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ConvPass, testing::ValuesIn(passes(Conv{})),
                         [](const auto& pass) { return std::string(to_string(pass.param)); });

void fill(reference::Values& values, double value) { std::ranges::fill(values.data, value); }

TEST(Conv, WindowsInThePaddingGiveTheBiasAlone) {
  Tester tester("conv x=1x3x4x4 w=2x3x3x3 pad=5");
  fill(tester["x"], 1);
  fill(tester["w"], 1);
  fill(tester["bias"], 0.5);
  for (const Variant& variant : tester.variants()) {
    const reference::Values y = tester.run(variant).back();
    for (int64_t i = 0; i < y.dims.elements(); ++i) {
      const int64_t row = i / 12 % 12, column = i % 12;
      const int64_t ring = std::min({row, column, 11 - row, 11 - column});
      if (ring < 3) {
        ASSERT_EQ(y[i], 0.5) << tester.describe(variant);
      }
      if (ring == 5) {
        ASSERT_NEAR(y[i], 27.5, 1e-3) << tester.describe(variant);
      }
    }
  }
}

TEST(Conv, StridedPointwiseGradientsCountEveryPixelOnce) {
  const std::string_view text = "conv x=32x4x32x32 w=8x4x1x1 stride=2 layout=nhwc";
  Tester filter(with(text, Pass::backward_filter)), data(with(text, Pass::backward_data));
  for (reference::Values* ones : {&filter["x"], &filter["dy"], &data["dy"], &data["w"]}) fill(*ones, 1);
  for (const Variant& variant : filter.variants())
    EXPECT_TRUE(all_near(filter.run(variant).back().data, 8192));
  for (const Variant& variant : data.variants()) {
    const reference::Values dx = data.run(variant).back();
    for (int64_t i = 0; i < dx.dims.elements(); ++i) ASSERT_EQ(dx[i], i % 2 == 0 && i / 32 % 2 == 0 ? 8 : 0);
  }
}

// An element of dx near the edge has no term for some taps, which is not the same as a term with a zero.
TEST(Conv, AnInfiniteWeightReachesOnlyTheGradientsThatUseIt) {
  for (const std::string_view fields :
       {"w=4x8x3x3", "w=4x8x3x3 layout=nhwc stride=2", "w=4x8x8x7", "w=8x1x5x5 groups=8"}) {
    Tester tester(with("conv x=2x8x9x9 " + std::string(fields), Pass::backward_data));
    tester["w"].data.front() = HUGE_VAL;
    tester["w"].data.back() = NAN;
    EXPECT_TRUE(tester.matches_reference());
  }
}

// Sliding the filter over a dy of one pixel would multiply 10^10 zeros.
TEST(Conv, AFilterAsLargeAsItsImageCostsNoMoreBackwardThanForward) {
  const Context context = tested_context();
  const Conv conv{.x = {1, 1, 320, 320}, .w = {1, 1, 320, 320}};
  const std::vector<float> dy{3}, w(102'400, 2);
  std::vector<float> dx(102'400);
  run_from_host(context, {conv, Pass::backward_data}, Conv::BackwardData{dy, w, dx}.arguments());
  EXPECT_TRUE(all_near(dx, 6));
  EXPECT_LT(plan_backward_data(context, conv).candidates().front().estimated_seconds, 0.1);
}

TEST(Conv, AHugeStrideIsPlannedWithoutWalkingItsPhases) {
  const Plan plan(
      Context(),
      parse_problem(
          "conv x=1x1x4000000000 w=1x1x2000000000 stride=2000000000 pad=1999999999 pass=backward_data"));
  EXPECT_EQ(plan.algorithm(), "implicit_gemm");
}

TEST(Conv, SkippingWindowsInThePaddingHidesNoInfiniteWeight) {
  for (const Pass pass : {Pass::forward, Pass::inference}) {
    Tester tester(with("conv x=2x5x3x3 w=4x5x2x2 pad=6", pass));
    tester["w"].data[7] = HUGE_VAL;
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Conv, AnInfinityInALongSumStaysInfinite) {
  Tester tester("conv x=1x3000x2 w=2x3000x1");
  tester["x"].data.front() = HUGE_VAL;
  EXPECT_TRUE(tester.matches_reference());
}

// Equal terms round the same way at every step, which is the worst case for a running sum.
TEST(Conv, LongSumsOfEqualTermsStayAccurate) {
  if (is_sanitized && tested_device() == Device::cuda)
    GTEST_SKIP() << "whole tiles for one output take minutes";
  for (const std::string_view text :
       {"conv x=2x1x1000x1000 w=1x1x1x1 pass=backward_filter",
        "conv x=1x1x700x700 w=1x1x3x3 pad=1 pass=backward_filter", "conv x=1x20000x3x3 w=2x20000x3x3",
        "conv x=1x1x400000 w=1x1x400000", "conv x=1x2x300000 w=2x1x20 groups=2 pass=backward_filter",
        "conv x=1x2x2600 w=2x1x2500 groups=2"}) {
    for (const size_t limit : {size_t{0}, size_t{20'000}, no_workspace_limit}) {
      Tester tester(text, {.options = {.workspace_limit = limit}});
      fill(tester["x"], 0.1F);
      fill(tester[tester.problem().pass == Pass::forward ? "w" : "dy"], 0.7F);
      EXPECT_TRUE(tester.matches_reference());
    }
  }
}

// The margins of these filters make for blocks of many short rows.
TEST(Conv, SumsOverManyShortRowsStayAccurate) {
  for (const auto& [text, value] : {std::pair{"conv x=1x1x1536x32 w=1x1x2x2 dilation=512x1", 1.86273F},
                                    {"conv x=1x1x47x47x64 w=1x1x3x3x2 dilation=8x8x1", 1.02359F}}) {
    Tester tester(with(text, Pass::backward_filter));
    fill(tester["x"], value);
    fill(tester["dy"], 1);
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Conv, UnderStrictMathASampleHasTheSameBitsInAnyBatch) {
  const Trial strict{.options = {.math = Math::strict}};
  Tester batch("conv x=9x70x8x6 w=20x70x3x3", strict), alone("conv x=1x70x8x6 w=20x70x3x3", strict);
  alone["w"] = batch["w"];
  alone["bias"] = batch["bias"];
  std::copy(batch["x"].data.end() - std::ssize(alone["x"].data), batch["x"].data.end(),
            alone["x"].data.begin());
  for (const Variant& variant : batch.variants()) {
    const std::vector<double> all = batch.run(variant).back().data, last = alone.run(variant).back().data;
    EXPECT_EQ(std::vector(all.end() - std::ssize(last), all.end()), last) << batch.describe(variant);
  }
}

TEST(Conv, TheStrideOfASingleChannelMeansNothing) {
  const Context context = tested_context();
  const Conv conv{.x = {1, 1, 20, 20}, .w = {64, 1, 3, 3}, .padding = {1}};
  std::vector<float> x(400), w(576), expected(25'600), y(25'600);
  std::iota(x.begin(), x.end(), -200.F);
  std::iota(w.begin(), w.end(), -300.F);
  forward_from_host(context, conv, {.x = x, .w = w, .y = expected});
  for (const int64_t stride : {1, 9, 0, -12345}) {
    forward_from_host(context, conv,
                      {.x = x, .w = {w.data(), DataType::f32, conv.w, {9, stride, 3, 1}}, .y = y});
    EXPECT_EQ(y, expected) << stride;
  }
}

TEST(Conv, PlainWeightsAreReadAfreshAndPreparedOnesAreACopy) {
  const Context context;
  const Conv conv{.x = {2, 32, 12, 12}, .w = {32, 32, 3, 3}};
  const std::vector<float> x(9216, 1);
  std::vector<float> w(9216, 1), y(6400);
  const auto training = plan_forward(context, conv);
  const auto inference = plan_inference(context, conv);
  const PreparedWeights prepared = inference.prepare(w);
  training.run({.x = x, .w = w, .y = y});

  std::ranges::fill(w, 2.F);
  training.run({.x = x, .w = w, .y = y});
  EXPECT_TRUE(all_near(y, 576, 0.01F));
  inference.run({.x = x, .w = prepared, .y = y});
  EXPECT_TRUE(all_near(y, 288, 0.01F));
}

TEST(ConvPlanner, PrefersWinogradWhereItPaysAndSaysWhyNotElsewhere) {
  const Context context;
  Conv conv{.x = {16, 128, 28, 28}, .w = {128, 128, 3, 3}, .padding = {1}, .layout = Layout::nhwc};
  for (const Pass pass : {Pass::inference, Pass::forward, Pass::backward_data, Pass::backward_filter}) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "winograd", Plan(context, {conv, pass}).algorithm());
    EXPECT_EQ(Plan(context, {conv, pass}, {.math = Math::strict}).algorithm(), "implicit_gemm");
  }
  const Plan frugal = plan_backward_filter(context, conv, {.workspace_limit = 0});
  EXPECT_EQ(frugal.algorithm(), "implicit_gemm");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "of workspace, but the limit is 0 B", frugal.explain());

  conv.stride = {3};
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "declined: needs windows that overlap",
                      plan_forward(context, conv).explain());
}

TEST(ConvPlanner, KeepsEachKindOfLayerOnItsFastPath) {
  const std::pair<std::string_view, std::string_view> expected[] = {
      {"conv x=16x256x14x14 w=512x256x1x1", "implicit_gemm"},
      {"conv x=16x144x56x56 w=144x1x3x3 groups=144 pad=1", "depthwise"},
      {"conv x=16x144x56x56 w=144x1x3x3 groups=144 pad=1 pass=backward_filter", "depthwise"},
      {"conv x=16x3x224x224 w=64x3x7x7 stride=2 pad=3 pass=backward_data", "col2im"},
      {"conv x=16x64x56x56 w=256x64x1x1 layout=nchw", "planes"},
      {"conv x=1x4x96x96 w=4x4x1x1 layout=nchw pass=backward_filter", "planes"},
      {"conv x=8x768x1024 w=768x1x4 groups=768 pad=3 pad_after=0 layout=nchw", "planes"},
      {"conv x=1x1x2060x300 w=50x1x5x7 pass=backward_data", "col2im"},
      {"conv x=16x3x224x224 w=64x3x7x7 stride=2 pad=3 pass=backward_filter", "window_sum"},
      {"conv x=8x768x1024 w=768x1x1024 groups=768 pad=1023 pad_after=0", "fft"},
  };
  for (const auto& [text, algorithm] : expected)
    EXPECT_EQ(Plan(Context(), parse_problem(text, "layout=nhwc")).algorithm(), algorithm) << text;
}

TEST(ConvPlanner, UnderStrictMathTheAlgorithmDoesNotFollowTheBatch) {
  for (uint64_t seed = first_seed(); seed < first_seed() + 300; ++seed) {
    Random random(seed);
    const Pass pass = random.pick({Pass::forward, Pass::inference, Pass::backward_data});
    Conv conv = random_conv(random, pass);
    // Wide enough to strain the cache.
    if (seed % 10 == 0)
      conv = {.x = {1, 256, 33, 33},
              .w = {random.size(32), 256, 3, 3},
              .padding = {random.between(24, 60)},
              .dilation = {24}};
    const auto choice_at = [&](int64_t batch) {
      conv.x[0] = batch;
      return Plan(Context(), {conv, pass}, {.math = Math::strict}).algorithm();
    };
    ASSERT_EQ(choice_at(1), choice_at(500)) << to_string({conv, pass});
  }
}

}  // namespace
}  // namespace anydnn::test
