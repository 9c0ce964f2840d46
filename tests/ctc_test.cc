#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include "support/refusal.h"
#include "support/sweep.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

constexpr Case cases[] = {
    {"no labels", "ctc x=5x2x3 labels=0"},
    {"no frames", "ctc x=0x3x4 labels=2"},
    {"nothing but the blank", "ctc x=4x2x1 labels=3"},
    {"labels that repeat, and some that do not fit", "ctc x=9x8x3 labels=6 blank=2"},
    {"classes in several tiles", "ctc x=3x2x4200 labels=2 probabilities=true"},
};

TEST(Ctc, AwkwardSizesMatchReference) {
  for (const auto& [why, text] : cases) EXPECT_TRUE(every_form_matches_reference(text)) << why;
}

TEST(Ctc, RowsThatDoNotFitScratchAreMadeAgain) {
  Tester tester("ctc x=900x1x9 labels=400 pass=backward");
  tester["lengths"][0] = 900;
  tester["label_lengths"][0] = 400;
  EXPECT_TRUE(tester.matches_reference());
}

TEST(Ctc, LongInputsDoNotUnderflow) {
  Tester tester("ctc x=5000x1x29 labels=5 pass=backward");
  tester["lengths"][0] = 5000;
  EXPECT_TRUE(tester.matches_reference());
}

TEST(Ctc, ASmallLossKeepsItsDigitsAtAnyLevelOfTheLogits) {
  for (const auto& [blank, others] : {std::pair{12.0, 0.0}, {20.0, 0.0}, {-0x1p100, -0x1p100}}) {
    Tester tester("ctc x=200x1x29 labels=0");
    tester["lengths"][0] = 200;
    for (int64_t i = 0; i < std::ssize(tester["x"].data); ++i) tester["x"][i] = i % 29 == 0 ? blank : others;
    const double loss = 200 * std::log1p(28 * std::exp(others - blank));
    for (const Variant& variant : tester.variants())
      EXPECT_NEAR(tester.run(variant).back()[0], loss, 1e-5 * loss);
  }
}

TEST(Ctc, TwoEvenFramesHaveThreeWaysToOneLabel) {
  const std::vector<float> x(4);
  const std::vector<int32_t> one{1}, two{2};
  std::vector<float> loss(1);
  run_forward(Context(), Ctc{.x = {2, 1, 2}, .labels = 1}, {x, one, one, two, loss});
  EXPECT_NEAR(loss[0], -std::log(0.75), 1e-6);
}

TEST(Ctc, FramesBeyondALengthGetExactlyZero) {
  Tester tester("ctc x=8x2x5 labels=2 pass=backward");
  tester["lengths"].data = {8, 4};
  tester["label_lengths"].data = {2, 1};
  tester["labels"].data = {1, 2, 3, -99};
  for (int64_t i = 40; i < 80; ++i) tester["x"][i] = i / 5 % 2 == 1 ? NAN : tester["x"][i];
  for (const Variant& variant : tester.variants()) {
    const reference::Values dx = tester.run(variant).back();
    for (int64_t i = 0; i < 80; ++i)
      ASSERT_TRUE(i >= 40 && i / 5 % 2 == 1 ? dx[i] == 0 : std::isfinite(dx[i]) && dx[i] != 0) << i;
  }
}

TEST(Ctc, AClassThatCannotOccurMakesItsLabelsImpossible) {
  Tester tester("ctc x=3x2x3 labels=1 pass=backward");
  tester["lengths"].data = {3, 3};
  tester["label_lengths"].data = {1, 1};
  tester["labels"].data = {1, 2};
  for (int64_t i = 1; i < 18; i += 3) tester["x"][i] = -HUGE_VAL;
  EXPECT_EQ(tester.expected()[tester.index_of("loss")][0], HUGE_VAL);
  EXPECT_TRUE(tester.matches_reference());
}

TEST(Ctc, RefusesLabelsAndLengthsOutOfRangeWithNothingWritten) {
  const std::vector<float> x(12);
  std::vector<float> loss{7};
  const auto with = [&](int32_t label, int32_t label_length, int32_t length) {
    return [=, &x, &loss] {
      run_forward(Context(), Ctc{.x = {4, 1, 3}, .labels = 1},
                  {x, {&label, {1}}, {&label_length, {1}}, {&length, {1}}, loss});
    };
  };
  EXPECT_TRUE(is_refused(with(3, 1, 4), {"labels[0, 0] is 3", "from 0 to 2"}));
  EXPECT_TRUE(is_refused(with(0, 1, 4), {"labels[0, 0] is 0", "not the blank"}));
  EXPECT_TRUE(is_refused(with(1, 2, 4), {"label_lengths[0] is 2", "from 0 to 1"}));
  EXPECT_TRUE(is_refused(with(1, 1, -1), {"lengths[0] is -1", "from 0 to 4"}));
  EXPECT_EQ(loss[0], 7);
}

}  // namespace
}  // namespace anydnn::test
