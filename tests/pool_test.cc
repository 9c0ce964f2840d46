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

constexpr const char* kinds[] = {" kind=max", " kind=average", " kind=average_exclude_padding"};

constexpr Case cases[] = {
    {"one element", "pool x=1x1x1 window=1"},
    {"windows partition the image", "pool x=2x32x4x6 window=2"},
    {"the last row is in no window", "pool x=1x19x5x7 window=2"},
    {"windows overlap and channels overrun four vectors", "pool x=1x67x5x6 window=3 stride=2 pad=1"},
    {"gaps between windows", "pool x=2x3x9x11 window=2x1 stride=4x3"},
    {"a window that is mostly padding", "pool x=1x5x2x3 window=4 stride=1 pad=3"},
    {"one window over everything", "pool x=3x17x7x7 window=7 stride=1"},
    {"one spatial axis", "pool x=2x9x33 window=5 stride=2 pad=2"},
    {"three spatial axes", "pool x=1x4x5x4x6 window=3x2x3 stride=2x1x3 pad=1x0x2"},
    {"more channels than a block holds", "pool x=1x531x3 window=2 stride=1"},
    {"an empty batch", "pool x=0x3x4x4 window=2"},
};

TEST(Pool, AwkwardSizesMatchReference) {
  for (const auto& [why, text] : cases) {
    for (const char* kind : kinds) EXPECT_TRUE(every_form_matches_reference(std::string(text) + kind)) << why;
  }
}

TEST(Pool, RandomProblemsMatchReference) {
  Random random(first_seed());
  for (int i = 0; i < 100; ++i) {
    const Pool pool = random_pool(random);
    const Pass pass = random.pick(passes(pool));
    ASSERT_TRUE(Tester({pool, pass}, random_trial(random)).matches_reference());
  }
}

TEST(Pool, LargeImagesAreCutIntoBlocksWithoutSeams) {
  for (const char* text : {"pool x=1x2x97x101 window=3 stride=2 pad=1",
                           "pool x=1x2x19x23x29 window=3x2x2 stride=2x3x1 pad=1 kind=average_exclude_padding",
                           "pool x=1x16x9001 window=3 pad=1 layout=nhwc",
                           "pool x=1x2x190x200 window=190x200 kind=average"}) {  // too large to transpose
    for (const char* pass : {"pass=forward", "pass=backward"}) {
      const Tester tester(parse_problem(text, pass), {.recipe = {.scalars = {.beta = 0.5}}, .threads = 3});
      EXPECT_TRUE(tester.matches_reference());
    }
  }
}

TEST(Pool, ReferenceBackwardMatchesFiniteDifferences) {
  for (const char* kind : kinds) {
    EXPECT_TRUE(matches_finite_differences(std::string("pool x=2x2x5x4 window=3x2 stride=2x1 pad=1") + kind));
    EXPECT_TRUE(matches_finite_differences(std::string("pool x=1x2x3x4x5 window=2") + kind));
  }
}

TEST(Pool, PaddingNeverWinsAndCountsOnlyInThePlainAverage) {
  const auto pooled = [](PoolKind kind) {
    const std::vector<float> x{-6, -3, -9};
    std::vector<float> y(2);
    forward_from_host(tested_context(), Pool{.x = {1, 1, 3}, .kind = kind, .window = {2}, .padding = {1}},
                      {.x = x, .y = y});
    return y;
  };
  EXPECT_TRUE(holds(pooled(PoolKind::max), {-6, -3}));
  EXPECT_TRUE(holds(pooled(PoolKind::average), {-3, -6}));
  EXPECT_TRUE(holds(pooled(PoolKind::average_exclude_padding), {-6, -6}));
}

TEST(Pool, NanWinsAndTiesGoToTheFirst) {
  const Pool pool{.x = {1, 1, 9}, .window = {3}};
  const std::vector<float> x{1, 5, 5, 7, NAN, NAN, -INFINITY, -INFINITY, -INFINITY}, dy{1, 2, 3};
  for (const std::string& simd : tested_targets()) {
    const Context context = tested_context(simd);
    std::vector<float> y(3), dx(9);
    forward_from_host(context, pool, {.x = x, .y = y});
    backward_from_host(context, pool, {.x = x, .dy = dy, .dx = dx});
    EXPECT_TRUE(holds(y, {5, NAN, -INFINITY})) << simd;
    EXPECT_TRUE(holds(dx, {0, 1, 0, 0, 2, 0, 3, 0, 0})) << simd;
  }
}

TEST(Pool, VectorsTreatNanAndTiesAsTheReferenceDoes) {
  for (const char* pass : {"pass=forward", "pass=backward"}) {
    Tester tester(parse_problem("pool x=2x70x6x6 window=3 stride=2 pad=1 layout=nhwc", pass),
                  {.recipe = {.data = check::Data::integers}});
    for (size_t i = 0; i < tester["x"].data.size(); i += 13) tester["x"].data[i] = NAN;
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Pool, LargeAveragesStayAccurate) {
  Tester tester("pool x=1x1x300000 window=300000 kind=average");
  std::ranges::fill(tester["x"].data, 0.1f);
  EXPECT_TRUE(tester.matches_reference());
}

// Asking each element whether it beats all the others would take hours.
TEST(Pool, TheMaximumOfALongSortedWindowIsFoundQuickly) {
  for (const double slope : {-1, 0, 1}) {
    Tester tester("pool x=1x1x300000 window=300000 pass=backward");
    for (int64_t i = 0; i < 300'000; ++i) tester["x"][i] = slope * static_cast<double>(i);
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Pool, AVolumeInHalfPrecisionIsAveragedInBothPasses) {
  for (const char* pass : {"pass=forward", "pass=backward"})
    EXPECT_TRUE(Tester(parse_problem("pool x=1x1x64x64x64 window=64 kind=average dtype=bf16", pass))
                    .matches_reference());
}

TEST(Pool, StrideDefaultsToTheWindow) {
  EXPECT_EQ(output_dims(Pool{.x = {2, 3, 7, 9}, .window = {2, 3}}), Dims({2, 3, 3, 3}));
}

TEST(Pool, RefusesBadInput) {
  const auto parsing = [](const char* text) { return [text] { parse_problem(text); }; };
  EXPECT_TRUE(is_refused(parsing("pool x=1x1x4x4 window=5"), {"pool forward", "spans 5", "only 4"}));
  EXPECT_TRUE(
      is_refused(parsing("pool x=1x1x4x4 window=2 pad=2"), {"padding [2, 2]", "less than the window"}));
  EXPECT_TRUE(is_refused(parsing("pool x=1x1x4x4 window=2x2x2"), {"window [2, 2, 2]", "2 spatial axes"}));
  EXPECT_TRUE(is_refused(parsing("pool x=1x1x4 window=2 stride=0"), {"stride [0]", "from 1"}));
  EXPECT_TRUE(is_refused(parsing("pool x=1x1x0 window=2 pad=1"), {"empty spatial axis"}));
  EXPECT_TRUE(is_refused(parsing("pool x=4x4 window=2"), {"3 to 5"}));

  std::vector<float> dy(1), dx(2);
  const Pool pool{.x = {1, 1, 2}, .window = {2}};
  EXPECT_TRUE(is_refused([&] { run_backward(Context(), pool, {.dy = dy, .dx = dx}); }, {"x is missing"}));
}

}  // namespace
}  // namespace anydnn::test
