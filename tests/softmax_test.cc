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

constexpr Case cases[] = {
    {"one class", "softmax x=3x1"},
    {"one short row", "softmax x=1x10"},
    {"a classifier's batch", "softmax x=67x10"},
    {"rows long enough to take one at a time", "softmax x=3x1001"},
    {"a map of classes, wider than a group", "softmax x=2x3x23x25"},
    {"more classes than a tile has rows", "softmax x=2x70x5"},
    {"rows of whole quads", "softmax x=5x1000"},
    {"a map of whole quads", "softmax x=3x21x6x8"},
    {"three spatial axes", "softmax x=2x5x2x3x4"},
    {"an empty batch", "softmax x=0x4"},
};

TEST(Softmax, AwkwardSizesMatchReference) {
  for (const auto& [why, text] : cases) EXPECT_TRUE(every_form_matches_reference(text)) << why;
}

TEST(Softmax, RandomProblemsMatchReference) {
  Random random(first_seed());
  for (int i = 0; i < 60; ++i) {
    const Softmax softmax = random_softmax(random);
    const Pass pass = random.pick(passes(softmax));
    ASSERT_TRUE(Tester({softmax, pass}, random_trial(random)).matches_reference());
  }
}

TEST(Softmax, VeryLongRowsAreSharedAmongThreads) {
  for (const char* text : {"softmax x=1x50257", "softmax x=1x20011x3", "softmax x=1x50257 pass=backward"}) {
    const Tester tester(text, {.threads = 1});
    EXPECT_TRUE(tester.matches_reference());
    const Variant variant = tester.variants().front();
    EXPECT_TRUE(same_bits(tester.run(variant), Tester(text, {.threads = 8}).run(variant))) << text;
  }
}

// The maximum grows all the time, and each time the sum is rescaled.
TEST(Softmax, ALongRisingLineStaysAccurate) {
  Tester tester("softmax x=1x500000x2");
  for (int64_t i = 0; i < 1'000'000; ++i) tester["x"][i] = static_cast<double>(i >> 1) * 0x1p-20;
  EXPECT_TRUE(tester.matches_reference());
}

TEST(Softmax, UnderStrictMathASampleHasTheSameBitsInAnyBatch) {
  const Trial strict{.options = {.math = Math::strict}};
  for (const std::string sample : {"x10", "x3000", "x50x3", "x50x4 layout=nhwc", "x7x12"}) {
    Tester batch("softmax x=70" + sample, strict), alone("softmax x=1" + sample, strict);
    std::copy_n(batch["x"].data.begin(), alone["x"].data.size(), alone["x"].data.begin());
    for (const Variant& variant : batch.variants()) {
      const std::vector<double> all = batch.run(variant).back().data, first = alone.run(variant).back().data;
      EXPECT_EQ(std::vector(all.begin(), all.begin() + std::ssize(first)), first) << batch.describe(variant);
    }
  }
}

TEST(Softmax, ReferenceBackwardMatchesFiniteDifferences) {
  EXPECT_TRUE(matches_finite_differences("softmax x=3x5"));
  EXPECT_TRUE(matches_finite_differences("softmax x=2x4x3x2"));
}

TEST(Softmax, HugeLogitsDoNotOverflow) {
  const std::vector<float> x{3e38f, -3e38f, 3e38f, -1e4f, -1e4f, -INFINITY};
  for (const std::string& simd : tested_targets()) {
    std::vector<float> y(6);
    forward_from_host(tested_context(simd), Softmax{.x = {2, 3}}, {.x = x, .y = y});
    EXPECT_TRUE(holds(y, {0.5, 0, 0.5, 0.5, 0.5, 0})) << simd;
  }
}

TEST(Softmax, MasksGiveZeroAndNanSpoilsOnlyItsRow) {
  for (const int64_t classes : {100, 5000}) {
    Tester tester({Softmax{.x = {5, classes}}, Pass::forward});
    const auto row = [&](int64_t n) { return tester["x"].data.begin() + n * classes; };
    std::fill(row(0), row(1) - 2, -HUGE_VAL);  // whole tiles of it
    std::fill(row(1), row(2), -HUGE_VAL);
    row(2)[7] = NAN;
    row(3)[7] = HUGE_VAL;
    EXPECT_TRUE(tester.matches_reference());
  }
}

TEST(Softmax, RefusesBadInput) {
  EXPECT_TRUE(is_refused([] { parse_problem("softmax x=10"); }, {"softmax forward", "x [10]", "2 to 5"}));
  std::vector<float> x(6), y(5);
  EXPECT_TRUE(is_refused(
      [&] {
        run_forward(Context(), Softmax{.x = {2, 3}}, {.x = x, .y = y});
      },
      {"y holds 5", "needs 6"}));
}

}  // namespace
}  // namespace anydnn::test
