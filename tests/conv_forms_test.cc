// What surrounds the sums of a convolution: its forms, the fused epilogue, a folded norm and the half types.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "check/judge.h"
#include "check/values.h"
#include "support/all_near.h"
#include "support/problems.h"
#include "support/refusal.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

using Floats = std::vector<float>;

Floats forward(const Conv& conv, const Floats& x, const Floats& w) {
  Floats y(static_cast<size_t>(output_dims(conv).elements()));
  run_forward(Context(), conv, {.x = x, .w = w, .y = y});
  return y;
}

TEST(ConvForms, GiveWhatTheirDefinitionsDoByHand) {
  const Floats x{1, 2, 3}, w{1, 10};
  const Conv plain{.x = {1, 1, 3}, .w = {1, 1, 2}};
  EXPECT_EQ(forward(plain, x, w), (Floats{21, 32}));

  Conv conv = plain;
  conv.mode = ConvMode::convolution;
  EXPECT_EQ(forward(conv, x, w), (Floats{12, 23}));

  conv = plain;
  conv.padding_after = {2};
  EXPECT_EQ(forward(conv, x, w), (Floats{21, 32, 3, 0}));

  conv = plain;
  conv.transposed = true;
  conv.stride = {3};
  conv.padding = {1};
  conv.output_padding = {2};
  EXPECT_EQ(forward(conv, x, w), (Floats{10, 0, 2, 20, 0, 3, 30, 0}));
}

TEST(ConvEpilogue, ScalesNeitherTheBiasNorZByAlphaAndActivatesLast) {
  const Conv conv{.x = {1, 1, 3}, .w = {1, 1, 1}, .add = true, .activation = ActivationKind::relu};
  const Floats x{1, -9, NAN}, w{2}, bias{1}, z{10, 10, 10};
  Floats y{100, 10, 0};
  run_forward(Context(), conv,
              {.x = x, .w = w, .bias = bias, .z = z, .y = y, .alpha = 3, .beta = 0.5, .z_scale = 2});
  EXPECT_EQ(y[0], 6 + 1 + 20 + 50);
  EXPECT_EQ(y[1], 0);
  EXPECT_TRUE(std::isnan(y[2]));
}

TEST(ConvEpilogue, DoesNotReadZAtAScaleOfZero) {
  for (const bool in_place : {false, true}) {
    Tester tester("conv x=2x16x9x9 w=16x16x3x3 add=true",
                  {.recipe = {.scalars = {.z_scale = 0}}, .in_place = in_place});
    std::ranges::fill(tester["z"].data, NAN);
    EXPECT_TRUE(tester.matches_reference());
  }
}

// One problem for each family of algorithms.
constexpr std::string_view layers[] = {
    "conv x=2x20x9x11 w=70x20x3x3 pad=1",
    "conv x=2x12x9x9 w=18x4x3x3 groups=3 stride=2",
    "conv x=1x19x50 w=19x1x17 groups=19 pad=8",
    "conv x=1x1x70 w=19x1x17",
    "conv x=1x19x30 w=19x1x17 transposed=true",
    "conv x=2x18x6x5 w=18x5x4x4 stride=2 pad=1 transposed=true groups=2",
    "conv x=1x8x12x12 w=8x8x3x3 dilation=2 pad=2",
};

TEST(ConvEpilogue, IsAppliedOnceToTilesThatGoDirect) {
  for (const std::string_view text : layers) {
    for (const std::string_view fields : {"layout=nhwc", "layout=nchw", "layout=nhwc dtype=f16"}) {
      for (const bool in_place : {false, true}) {
        Tester tester(
            parse_problem(text, std::string(fields) + " add=true activation=relu"),
            {.recipe = {.scalars = {.alpha = -2, .beta = 0.5, .z_scale = 3}}, .in_place = in_place});
        tester["x"].data[5] = NAN;
        EXPECT_TRUE(tester.matches_reference());
      }
    }
  }
}

struct Statistics {
  Statistics(int64_t channels, DataType dtype) {
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = {{channels}, {}};
      for (int64_t k = 0; k < channels; ++k)
        values[i].data.push_back(
            static_cast<double>((k * 7 + 3 * static_cast<int64_t>(i)) % 11 - (i == 3 ? 0 : 5)) / 4);
      arrays[i] = Array(Context(), {channels}, Layout::nchw, dtype == DataType::f64 ? dtype : DataType::f32);
      check::write_values(values[i], arrays[i]);
    }
  }

  FoldedNorm folded() const { return {arrays[0], arrays[1], arrays[2], arrays[3], 0.125}; }
  double normalized(double value, int64_t k) const {
    return (value - values[2][k]) / std::sqrt(values[3][k] + 0.125) * values[0][k] + values[1][k];
  }

  std::array<reference::Values, 4> values;  // scale, bias, mean and variance
  std::array<Array, 4> arrays;
};

TEST(FoldedNorm, AppliesBetweenTheBiasAndZInEveryAlgorithm) {
  for (const std::string_view text : layers) {
    for (const std::string_view fields : {"layout=nhwc", "layout=nchw dtype=f64", "layout=nhwc dtype=bf16"}) {
      const std::string fused = std::string(fields) + " pass=inference add=true activation=relu";
      Tester tester(parse_problem(text, fused), {.recipe = {.scalars = {.alpha = 0.5}}});
      Tester plain(parse_problem(text, fields), {.recipe = {.scalars = {.alpha = 0.5}}});
      for (const std::string_view operand : {"x", "w", "bias"}) plain[operand] = tester[operand];
      const Conv conv = std::get<Conv>(tester.problem().operation);
      reference::Values expected = plain.expected().back();
      const int64_t channels = expected.dims[1],
                    pixels = expected.dims.elements() / expected.dims[0] / channels;
      const Statistics norm(channels, conv.dtype);
      for (int64_t i = 0; i < expected.dims.elements(); ++i)
        expected[i] = std::max(0.0, norm.normalized(expected[i], i / pixels % channels) + tester["z"][i]);

      for (const Variant& variant : tester.variants()) {
        const Plan plan = tester.plan(variant, {});
        const GuardedCall call(plan, tester.inputs());
        const Array w(Context(), conv.w, conv.layout, conv.dtype);
        check::write_values(tester["w"], w);
        const PreparedWeights weights = plan.prepare(w, norm.folded());
        Arguments arguments = call.arguments();
        arguments.prepared = &weights;
        plan.run(arguments);
        const reference::Values actual = call.outputs().back();
        for (int64_t i = 0; i < expected.dims.elements(); ++i) {
          ASSERT_NEAR(
              actual[i], expected[i],
              (conv.dtype == DataType::f64 ? 1e-11 : 5e-3) + check::storage_error(actual[i], conv.dtype))
              << tester.describe(variant);
        }
      }
    }
  }
}

TEST(FoldedNorm, IsCheckedLikeAnyArgument) {
  const auto plan = plan_inference(Context(), Conv{.x = {1, 1, 4}, .w = {2, 1, 1}});
  const Floats two(2, 1), three(3, 1);
  const std::vector<double> wide(2, 1);
  EXPECT_TRUE(is_refused([&] { plan.prepare(two, FoldedNorm{two, two, two}); }, {"variance is missing"}));
  EXPECT_TRUE(is_refused(
      [&] {
        plan.prepare(two, FoldedNorm{two, three, two, two});
      },
      {"norm's bias", "needs 2"}));
  EXPECT_TRUE(is_refused(
      [&] {
        plan.prepare(two, FoldedNorm{wide, two, two, two});
      },
      {"scale is f64", "needs f32"}));
  EXPECT_TRUE(is_refused([&] { plan.prepare(two, FoldedNorm{two, two, two, two, -1}); }, {"epsilon is -1"}));
}

TEST(PreparedWeights, AreNotTakenByAPlanThatWouldReadThemDifferently) {
  const Conv conv{.x = {1, 16, 20, 20}, .w = {16, 16, 5, 5}};
  const Floats x(6400), w(6400);
  Floats y(9216);
  for (const Candidate& candidate : plan_inference(Context(), conv).candidates()) {
    if (!candidate.declined.empty()) continue;
    const PreparedWeights weights = plan_inference(Context(), conv, {.algorithm = candidate.name}).prepare(w);
    Conv reversed = conv;
    reversed.mode = ConvMode::convolution;
    const auto other = plan_inference(Context(), reversed, {.algorithm = candidate.name});
    EXPECT_TRUE(is_refused([&] { other.run({.x = x, .w = weights, .y = std::span(y).first(4096)}); },
                           {"prepare them with this plan"}));
  }
}

class HalfType : public testing::TestWithParam<std::string_view> {};

// Times 1 each value must come back as it was, and times the others they round every way, ties included.
TEST_P(HalfType, EveryValueIsReadExactlyAndRoundedToNearestEven) {
  const Problem problem = parse_problem("conv x=1x1x65536 w=4x1x1", GetParam());
  const DataType dtype = std::get<Conv>(problem.operation).dtype;
  std::vector<uint16_t> codes(65536);
  std::iota(codes.begin(), codes.end(), 0);
  Tester tester(problem, {.recipe = {.optional_operands = false}});
  tester["x"] = check::read_values({codes.data(), dtype, {1, 1, 65536}, {0, 0, 1}});
  tester["w"].data = {1, 1.5, -0.625, 3};
  const reference::Values exact = tester.expected().back();
  for (const Variant& variant : tester.variants()) {
    const reference::Values y = tester.run(variant).back();
    for (int64_t i = 0; i < y.dims.elements(); ++i) {
      // Subnormal f32 is flushed.
      if (std::min(std::abs(exact[i]), std::abs(tester["x"][i % 65536])) < 0x1p-126) continue;
      const double expected = check::rounded(exact[i], dtype);
      ASSERT_TRUE(y[i] == expected || (std::isnan(y[i]) && std::isnan(expected)))
          << y[i] << " for " << exact[i] << "\n"
          << tester.describe(variant);
    }
  }
}

// The judge allows one rounding, so these fail if the blocks of a sum add up in the output.
TEST_P(HalfType, LongSumsAreRoundedOnce) {
  for (const std::string_view text :
       {"conv x=1x1700x3x70 w=20x1700x3x1 layout=nhwc", "conv x=2x3x40x40 w=900x3x1x1",
        "conv x=1x40000x2 w=3x40000x1 layout=nhwc"}) {
    const Operation conv = parse_problem(text, GetParam()).operation;
    for (const Pass pass : passes(conv))
      EXPECT_TRUE(Tester({conv, pass}, {.recipe = {.scalars = {.beta = 1}}}).matches_reference());
  }
}

INSTANTIATE_TEST_SUITE_P(, HalfType, testing::Values("dtype=bf16", "dtype=f16"));

TEST(HalfTypes, HaveTheirWellKnownValuesInTheChecks) {
  EXPECT_EQ(check::rounded(65519, DataType::f16), 65504);
  EXPECT_EQ(check::rounded(65520, DataType::f16), HUGE_VAL);
  EXPECT_EQ(check::rounded(0x1.1p-25, DataType::f16), 0x1p-24);
  EXPECT_EQ(check::rounded(257, DataType::bf16), 256);
  EXPECT_EQ(check::rounded(-259, DataType::bf16), -260);
  const std::array<uint16_t, 2> codes{0x3c00, 0xc049};
  EXPECT_EQ(check::read_values({codes.data(), DataType::f16, {2}, {1}}).data, (std::vector{1, -2.142578125}));
  EXPECT_EQ(check::read_values({codes.data(), DataType::bf16, {2}, {1}}).data,
            (std::vector{0x1p-7, -3.140625}));
}

}  // namespace
}  // namespace anydnn::test
