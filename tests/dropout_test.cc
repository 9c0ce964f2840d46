#include "reference/dropout.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include <gtest/gtest.h>

#include "support/refusal.h"
#include "support/sweep.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

constexpr int64_t count = 1 << 20;

std::vector<float> dropped_ones(double probability, uint64_t seed, uint64_t step) {
  std::vector<float> values(count, 1);
  std::vector<int32_t> mask(mask_words({count}));
  run_forward(Context(), Dropout{.x = {count}, .probability = probability},
              {values, values, mask, seed, step});
  return values;
}

TEST(Dropout, AwkwardSizesMatchReference) {
  for (const char* text :
       {"dropout x=1", "dropout x=33 probability=1", "dropout x=3x19x7x5 probability=0.3", "dropout x=0x4"})
    EXPECT_TRUE(every_form_matches_reference(text));
}

// The known answers published with Random123.
TEST(Dropout, TheReferenceDrawsFromPhilox) {
  using Block = std::array<uint32_t, 4>;
  EXPECT_EQ(reference::random_block({}, {}), (Block{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(reference::random_block({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
            (Block{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
}

TEST(Dropout, DropsItsShareAndScalesTheRest) {
  for (const double p : {0.001, 0.1, 0.5, 0.75}) {
    const std::vector<float> y = dropped_ones(p, 5, 0);
    const int64_t zeros = std::ranges::count(y, 0);
    EXPECT_NEAR(zeros, p * count, 5 * std::sqrt(p * (1 - p) * count));
    EXPECT_EQ(std::ranges::count(y, static_cast<float>(1 / (1 - p))), count - zeros);
  }
}

TEST(Dropout, SeedsStepsAndNeighboursAreIndependent) {
  const std::vector<float> first = dropped_ones(0.3, 1, 1);
  EXPECT_EQ(first, dropped_ones(0.3, 1, 1));
  const auto shifted = [&](int64_t distance) {
    std::vector<float> values = first;
    std::ranges::rotate(values, values.begin() + distance);
    return values;
  };
  constexpr uint64_t high = uint64_t{1} << 40 | 1;
  for (const auto& other : {dropped_ones(0.3, 2, 1), dropped_ones(0.3, high, 1), dropped_ones(0.3, 1, 2),
                            dropped_ones(0.3, 1, high), shifted(1), shifted(32)}) {
    int64_t both = 0;
    for (size_t i = 0; i < count; ++i) both += first[i] == 0 && other[i] == 0 ? 1 : 0;
    EXPECT_NEAR(both, 0.09 * count, 2000);
  }
}

TEST(Dropout, RefusesABadProbability) {
  EXPECT_TRUE(is_refused([] { parse_problem("dropout x=4 probability=1.5"); },
                         {"probability is 1.5", "from 0 to 1"}));
}

}  // namespace
}  // namespace anydnn::test
