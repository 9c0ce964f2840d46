#include <array>

#include "support/problems.h"
#include "support/refusal.h"

namespace anydnn::test {
namespace {

using TextForm = testing::TestWithParam<Kind>;
ANYDNN_TEST_ALL_KINDS(TextForm);

TEST_P(TextForm, SurvivesARoundTrip) {
  for_each_seed(300, [](Random& random) {
    const Problem normal = Plan(Context(), GetParam().draw(random)).problem();
    EXPECT_TRUE(parse_problem(to_string(normal)) == normal) << to_string(normal);
  });
}

// Whatever the damage, the text is either refused in one line, or means a problem that can be planned.
TEST_P(TextForm, CopesWithDamage) {
  constexpr auto scraps = std::to_array<std::string_view>({"",
                                                           " ",
                                                           "x",
                                                           "=",
                                                           "#",
                                                           "-",
                                                           "0",
                                                           "7",
                                                           "\n",
                                                           "\xff",
                                                           {"\0", 1},
                                                           "99999",
                                                           "2147483647",
                                                           "9223372036854775807"});
  for_each_seed(500, [&](Random& random) {
    std::string text = to_string(GetParam().draw(random));
    for (int64_t edits = random.size(3); edits > 0; --edits) {
      const auto place = static_cast<size_t>(random.between(0, std::ssize(text)));
      const auto length = static_cast<size_t>(random.between(0, 1));
      text.replace(place, length, random.pick(scraps));
    }
    SCOPED_TRACE(text);
    Problem problem;
    try {
      problem = parse_problem(text);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::bad_argument);
      EXPECT_EQ(std::string_view(error.what()).find('\n'), std::string_view::npos);
      return;
    }
    EXPECT_TRUE(parse_problem(to_string(problem)) == problem);
    EXPECT_EQ(Plan(Context(), problem, {.workspace_limit = 0}).workspace_size(), 0);
  });
}

TEST(Printing, LeavesOutUsualValuesButNotLayoutTypeOrPass) {
  const Conv conv{.x = {16, 64, 56, 56}, .w = {64, 64, 3, 3}, .padding = {1, 1}, .layout = Layout::nhwc};
  EXPECT_EQ(to_string(Problem{conv, Pass::backward_filter}),
            "conv x=16x64x56x56 w=64x64x3x3 pad=1x1 layout=nhwc dtype=f32 pass=backward_filter");
  EXPECT_EQ(to_string(parse_problem("conv x=1x2x9x9 w=2x1x3x3 stride=1x11 dilation=1 groups=2")),
            "conv x=1x2x9x9 w=2x1x3x3 stride=1x11 groups=2 layout=nchw dtype=f32 pass=forward");
}

TEST(Parsing, IgnoresCaseSpacingOrderAndComments) {
  EXPECT_TRUE(parse_problem("  CONV\tW = 4X3X3X3  pad= 1 x =1x3x8x8\r\n# stride=2") ==
              parse_problem("conv x=1x3x8x8 w=4x3x3x3 pad=1x1"));
}

TEST(Parsing, TakesDefaultsOnlyWhereTheTextIsSilent) {
  constexpr std::string_view defaults = "layout=nhwc dtype=f64";
  EXPECT_EQ(to_string(parse_problem("softmax x=2x3 dtype=f32", defaults)),
            "softmax x=2x3 layout=nhwc dtype=f32 pass=forward");
  EXPECT_EQ(to_string(parse_problem("matmul a=2x3 b=3x4", defaults)),
            "matmul a=2x3 b=3x4 dtype=f64 pass=forward");
}

TEST(Parsing, SaysWhatIsWrong) {
  constexpr std::pair<std::string_view, std::string_view> cases[] = {
      {"", "starts with one of conv, matmul"},
      {"convolve x=1x1x3", "not 'convolve'"},
      {"conv", "needs a value for x and w"},
      {"softmax x=2x3 nhwc", "'nhwc' is not a field"},
      {"softmax x=2x3 x=2x3", "x is given twice"},
      {"softmax x=2x3 axis=1", "no field 'axis'; it has x, log, whole_samples, layout, dtype, pass"},
      {"softmax x=2x", "x=2x must be whole numbers"},
      {"softmax x=2x99999999999999999999", "must be whole numbers"},
      {"softmax x=1x1x1x1x1x1x1x1x1", "at most 8 dimensions"},
      {"softmax x=2x3 layout=chwn", "layout=chwn must be one of nchw, nhwc"},
      {"softmax x=2x3 layout=\x1b[2j", "\\x1b"},
      {"norm x=2x3 epsilon=small", "epsilon=small must be a number"},
      {"conv x=1x1x3 w=1x1x3 groups=1.5", "groups=1.5 must be a whole number"},
  };
  for (const auto& bad : cases) EXPECT_TRUE(is_refused([&] { parse_problem(bad.first); }, {bad.second}));
}

}  // namespace
}  // namespace anydnn::test
