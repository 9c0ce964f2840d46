// The norms other than plain batch normalization, which only the CPU has.

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "check/values.h"
#include "support/gradient.h"
#include "support/refusal.h"
#include "support/sweep.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

constexpr Case cases[] = {
    {"a mean for each channel and pixel", "norm x=7x3x5x4 kind=per_activation"},
    {"groups that end within a vector", "norm x=2x30x5x7 kind=group groups=3"},
    {"one group wider than a tile", "norm x=2x530x3 kind=group"},
    {"groups long enough to keep each sample's sums", "norm x=3x8x20x21 kind=group groups=4"},
    {"groups of no pixels", "norm x=2x6x0 kind=group groups=2"},
    {"groups of no samples", "norm x=0x6x5 kind=group groups=2"},
    {"instances", "norm x=3x5x9x9 kind=instance"},
    {"rows", "norm x=3x23x70 kind=layer"},
    {"rows longer than a tile", "norm x=2x3x1500 kind=layer axes=2"},
    {"rows without a mean", "norm x=70x37 kind=rms"},
    {"lengths", "norm x=5x19x23 ragged=true"},
    {"lengths of images in groups", "norm x=4x6x7x3 kind=group groups=2 ragged=true"},
    {"groups without channels", "norm x=2x0x3 kind=group"},
    {"frozen statistics", "norm x=3x19x7 frozen=true"},
};

TEST(NormKinds, AwkwardSizesMatchReference) {
  for (const auto& [why, text] : cases) {
    for (const char* fusion :
         {"", " ops=norm_activation activation=swish", " ops=norm_add_activation mask=true"})
      EXPECT_TRUE(every_form_matches_reference(std::string(text) + fusion)) << why;
  }
}

TEST(NormKinds, ReferenceBackwardMatchesFiniteDifferences) {
  for (const std::string kind : {"per_activation", "group groups=2", "instance", "layer axes=2", "rms"}) {
    for (const char* fusion :
         {"", " ops=norm_add_activation activation=gelu", " ops=norm_add_activation mask=true"})
      EXPECT_TRUE(matches_finite_differences("norm x=3x4x5 kind=" + kind + fusion));
  }
  EXPECT_TRUE(matches_finite_differences("norm x=3x4x5 ragged=true"));
}

TEST(NormKinds, GroupsNeedNoWorkspace) {
  for (const char* text : {"norm x=3x8x20x21 kind=group groups=4 pass=backward",
                           "norm x=3x8x20x21 kind=instance ragged=true pass=backward"})
    EXPECT_TRUE(Tester(text, {.options = {.workspace_limit = 0}, .in_place = true}).matches_reference());
}

TEST(NormKinds, ALargeMeanCostsNoAccuracy) {
  for (const char* text : {"norm x=2x8x40x41 kind=group groups=2",
                           "norm x=2x8x40x41 kind=group groups=2 layout=nhwc", "norm x=9x5000 kind=layer"}) {
    Tester tester(text);
    for (double& x : tester["x"].data) x = static_cast<float>(1e4 + x);
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(NormKinds, ASampleIsNormalizedAsIfItEndedAtItsLength) {
  Tester padded("norm x=1x4x9 kind=instance ragged=true"), cut("norm x=1x4x5 kind=instance");
  padded["lengths"][0] = 5;
  for (const char* name : {"scale", "bias"}) cut[name] = padded[name];
  for (int64_t i = 0; i < 36; ++i) padded["x"][i] = i % 9 < 5 ? cut["x"][i / 9 * 5 + i % 9] : NAN;
  const reference::Values expected = cut.expected()[cut.index_of("y")];
  for (const Variant& variant : padded.variants()) {
    const reference::Values y = padded.run(variant)[padded.index_of("y")];
    for (int64_t i = 0; i < 36; ++i) ASSERT_NEAR(y[i], i % 9 < 5 ? expected[i / 9 * 5 + i % 9] : 0, 1e-5);
  }
}

TEST(NormKinds, ManyHalfPrecisionGradientsAddUpInEitherLayout) {
  for (const char* layout : {"layout=nchw", "layout=nhwc"}) {
    Tester tester(parse_problem("norm x=16x3x224x224 dtype=f16 pass=backward", layout));
    for (double& dy : tester["dy"].data)
      dy = check::rounded(std::fmod(std::abs(1000 * dy), 1), DataType::f16);
    const Variant variant = tester.variants().front();
    EXPECT_TRUE(tester.matches_reference(variant));
    EXPECT_NEAR(tester.run(variant)[tester.index_of("dbias")][0], 4.0e5, 2e4);
  }
}

TEST(NormPhases, TwoPartsGiveWhatTheWholeBatchDoes) {
  using Floats = std::vector<float>;
  constexpr int64_t channels = 5, sample = channels * 7;
  const Context context;
  Tester whole("norm x=5x5x7 ops=norm_activation"),
      backward("norm x=5x5x7 ops=norm_activation pass=backward");
  const auto floats = [](const reference::Values& values) {
    return Floats(values.data.begin(), values.data.end());
  };
  const Outputs expected = whole.expected();
  for (const char* name : {"x", "scale", "bias"}) backward[name] = whole[name];
  for (const char* name : {"saved_mean", "saved_inv_std"}) backward[name] = expected[whole.index_of(name)];
  const Floats x = floats(whole["x"]), scale = floats(whole["scale"]), bias = floats(whole["bias"]),
               dy = floats(backward["dy"]);

  const auto for_each_part = [&](const auto& visit) {
    for (const int64_t part : {0, 1}) {
      const Norm norm{.x = {2 + part, channels, 7}, .ops = NormOps::norm_activation};
      visit(norm, part,
            [&](auto& all) { return std::span(all).subspan(2 * sample * part, norm.x.elements()); });
    }
  };
  std::vector<double> moments(2 * 3 * channels), count(channels);
  Floats mean(channels), variance(channels), inv_std(channels), y(x.size()), dx(x.size()), dscale(channels),
      dbias(channels);
  for_each_part([&](const Norm& norm, int64_t part, const auto& own) {
    run_statistics(context, norm,
                   {.x = own(x), .moments = std::span(moments).subspan(part * 3 * channels, 3 * channels)});
  });
  run_merge(context, Norm{.x = {1, channels}, .parts = 2}, {moments, mean, variance, inv_std, count});
  for_each_part([&](const Norm& norm, int64_t, const auto& own) {
    run_inference(
        context, norm,
        {.x = own(x), .scale = scale, .bias = bias, .mean = mean, .variance = variance, .y = own(y)});
    Floats own_dscale(channels), own_dbias(channels);
    run_backward_parameters(context, norm,
                            {own(x), {}, own(dy), scale, bias, mean, inv_std, own_dscale, own_dbias});
    std::ranges::transform(dscale, own_dscale, dscale.begin(), std::plus());
    std::ranges::transform(dbias, own_dbias, dbias.begin(), std::plus());
  });
  for_each_part([&](const Norm& norm, int64_t, const auto& own) {
    run_backward_data(
        context, norm,
        {own(x), {}, own(dy), scale, bias, mean, inv_std, own(dx), {}, dscale, dbias, {}, {}, {}, count});
  });

  const reference::Values expected_dx = backward.expected()[backward.index_of("dx")];
  for (size_t i = 0; i < x.size(); ++i) {
    ASSERT_NEAR(y[i], expected[whole.index_of("y")].data[i], 1e-5);
    ASSERT_NEAR(dx[i], expected_dx.data[i], 1e-5);
  }
}

TEST(NormKinds, RefuseBadProblems) {
  const std::pair<const char*, const char*> bad[] = {
      {"norm x=2x6x5 kind=group groups=4", "divide the 6 channels"},
      {"norm x=2x6x5 groups=2", "only kind=group"},
      {"norm x=2x9000x5 kind=group", "the most is 8192"},
      {"norm x=2x6x5 kind=layer axes=3", "from 1 to 2"},
      {"norm x=2x6x5 kind=layer frozen=true", "frozen statistics are for"},
      {"norm x=2x6 ragged=true", "needs a spatial axis"},
      {"norm x=2x6 mask=true", "a mask is for"},
      {"norm x=2x6 frozen=true pass=backward_data", "no such pass"},
      {"norm x=2x6 kind=rms pass=inference", "no such pass"},
      {"norm x=2x6 dtype=i32", "must be f32, f64, bf16 or f16"},
  };
  for (const auto& refusal : bad)
    EXPECT_TRUE(is_refused([&] { parse_problem(refusal.first); }, {refusal.second}));
}

TEST(NormKinds, ALengthOutOfRangeLeavesTheRunningStatistics) {
  const std::vector<float> x(6), one{1};
  const std::vector<int32_t> lengths{3, 4};
  std::vector<float> y(6), mean{7}, variance{7};
  const Norm::Forward args{.x = x,
                           .scale = one,
                           .bias = one,
                           .y = y,
                           .running_mean = mean,
                           .running_variance = variance,
                           .lengths = lengths};
  EXPECT_TRUE(is_refused(
      [&] {
        run_forward(Context(), Norm{.x = {2, 1, 3}, .ragged = true}, args);
      },
      {"lengths[1] is 4", "from 0 to 3"}));
  EXPECT_EQ(mean[0], 7);
  EXPECT_EQ(variance[0], 7);
}

}  // namespace
}  // namespace anydnn::test
