// Tensor arithmetic, local normalization, the spatial transformer and im2col.

#include <cmath>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "support/gradient.h"
#include "support/holds.h"
#include "support/refusal.h"
#include "support/sweep.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

constexpr Case cases[] = {
    {"nothing to fill", "fill y=3x0"},
    {"a bias", "transform x=1x19x1x1 y=2x19x5x7"},
    {"a change of layout and type", "transform x=2x37x9x15 y_layout=nhwc y_dtype=f16"},
    {"an outer product", "combine a=17x1 b=1x19 kind=multiply"},
    {"everything to one number, in chunks", "reduce x=3x70000 y=1x1 kind=norm2"},
    {"axes that are not neighbours", "reduce x=4x19x5x7 y=1x19x1x7 kind=min indices=true"},
    {"a long way to the winner", "reduce x=2x3x9000 y=1x3x1 kind=max_abs indices=true"},
    {"an empty product", "reduce x=0x3 y=1x3 kind=product"},
    {"no axis to reduce", "reduce x=5x3 y=5x3 kind=norm1"},
    {"an even window wider than the channels", "local_norm x=2x3x5 window=8 strength=1"},
    {"channels in several blocks", "local_norm x=1x9000 strength=1"},
    {"pixels in several blocks", "local_norm x=1x2x99x101 kind=spatial window=3 strength=1"},
    {"a row in several runs", "affine_grid size=1x2x1100"},
    {"one point", "affine_grid size=2x1x1 align_corners=false"},
    {"channels in several blocks, and a row in several runs", "grid_sample x=1x83x4x5 size=2x140"},
    {"an image that is summed in several parts", "grid_sample x=1x2x150x130 size=9x9 align_corners=false"},
    {"an empty image", "grid_sample x=1x2x0x3 size=2x2"},
    {"windows wholly in the padding", "im2col x=2x3x4x4 window=2 pad=3 stride=2"},
    {"an image in several blocks", "im2col x=1x2x95x97 window=3x2 dilation=2 pad=1"},
};

TEST(SmallLayers, AwkwardSizesMatchReference) {
  for (const auto& [why, text] : cases) EXPECT_TRUE(every_form_matches_reference(text)) << why;
}

TEST(SmallLayers, ReferenceBackwardMatchesFiniteDifferences) {
  for (const char* text :
       {"local_norm x=2x5x3 window=4 strength=1", "local_norm x=1x2x4x3 kind=spatial window=3 strength=1",
        "grid_sample x=2x2x3x4 size=3x2", "im2col x=1x2x5x4 window=2x3 pad=1 stride=2x1"})
    EXPECT_TRUE(matches_finite_differences(text));
}

TEST(Fill, SetsAndScales) {
  std::vector<float> y{NAN, NAN};
  run_forward(Context(), Fill{.y = {2}}, {.y = y, .alpha = 3});
  EXPECT_TRUE(holds(y, {3, 3}));
  run_forward(Context(), Fill{.y = {2}}, {.y = y, .beta = -2});
  EXPECT_TRUE(holds(y, {-6, -6}));
}

TEST(Reduce, TheFirstOfEqualExtremesWinsAndNanBeatsThemAll) {
  for (const char* layout : {"layout=nchw", "layout=nhwc"}) {
    Tester tester(parse_problem("reduce x=3x2x5000 y=1x2x1 kind=max indices=true", layout));
    for (const int64_t i : {14'100, 14'101, 24'000}) tester["x"][i] = 9;
    for (const int64_t i : {5'001, 15'007, 25'003}) tester["x"][i] = i == 5'001 ? HUGE_VAL : NAN;
    for (const Variant& variant : tester.variants())
      EXPECT_EQ(tester.run(variant).back().data, (std::vector<double>{9100, 5007}));
  }
}

TEST(GridSample, TheIdentityTransformCopiesTheImage) {
  const std::vector<float> x{1, 2, 3, 4, 5, 6}, theta{1, 0, 0, 0, 1, 0};
  for (const bool align_corners : {true, false}) {
    std::vector<float> grid(12), y(6);
    run_forward(Context(), AffineGrid{{1, 2, 3}, align_corners}, {theta, grid});
    run_forward(Context(), GridSample{{1, 1, 2, 3}, {2, 3}, align_corners}, {x, grid, y});
    for (size_t i = 0; i < x.size(); ++i) EXPECT_NEAR(y[i], x[i], 1e-6);
  }
}

TEST(GridSample, PointsFarAwayReadNothing) {
  for (const char* pass : {"pass=forward", "pass=backward"}) {
    Tester tester(parse_problem("grid_sample x=1x2x3x3 size=2x2", pass));
    tester["grid"].data = {HUGE_VAL, 0, 0, -0x1p100, NAN, 0, 0.5, 0.25};
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Combine, SquaresInPlace) {
  std::vector<float> values{1, -2, 3};
  run_forward(Context(), Combine{.a = {3}, .kind = CombineKind::multiply},
              {.a = values, .b = values, .c = values});
  EXPECT_EQ(values, (std::vector<float>{1, 4, 9}));
}

TEST(SmallLayers, RefuseBadProblems) {
  const std::pair<const char*, const char*> bad[] = {
      {"transform x=2x3 y=2x4", "each of the same size or of 1"},
      {"transform x=2x3 y_dtype=i32", "y_dtype is i32"},
      {"combine a=2x3 b=3", "needs the axes of c"},
      {"combine a=2x3 b=2x3 kind=sqrt", "takes only a"},
      {"reduce x=0x3 y=1x3 kind=max", "is empty"},
      {"reduce x=2x3 y=1x3 indices=true", "not sum"},
      {"reduce x=3000000000 y=1 kind=max indices=true", "only to 2^31 - 1"},
      {"local_norm x=2x3 window=0", "from 1 to 255"},
      {"local_norm x=2x3 offset=0", "above 0"},
      {"grid_sample x=2x3x4 size=2", "needs 4"},
      {"im2col x=1x1x3 window=2 dilation=3", "spans 4"},
  };
  for (const auto& refusal : bad)
    EXPECT_TRUE(is_refused([&] { parse_problem(refusal.first); }, {refusal.second}));
}

}  // namespace
}  // namespace anydnn::test
