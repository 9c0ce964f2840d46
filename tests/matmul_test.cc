#include <gtest/gtest.h>

#include "support/tester.h"

namespace anydnn::test {
namespace {

TEST(Matmul, EveryShapeOfEdgeTileMatchesTheReference) {
  for (int64_t rows = 1; rows <= 15; ++rows) {
    for (const int64_t columns : {1, 3, 4, 7, 8, 9, 16, 17, 31, 33, 48, 49, 63, 64, 65}) {
      const Trial trial{.recipe = {.scalars = {.alpha = 1.5, .beta = columns % 2 == 0 ? 0 : -1.0}}};
      ASSERT_TRUE(Tester({Matmul{.a = {rows, 6}, .b = {6, columns}}}, trial).matches_reference());
    }
  }
}

TEST(Matmul, ProductsOfManyBlocksMatchTheReference) {
  for (const std::string_view text :
       {"matmul a=7x1100 b=1100x150", "matmul a=3200x3 b=3x20", "matmul a=5x4 b=4x1200"}) {
    EXPECT_TRUE(Tester(text).matches_reference());
    EXPECT_TRUE(
        Tester(parse_problem(text, "dtype=f64"), {.strides = Strides::arbitrary}).matches_reference());
  }
}

TEST(Matmul, SwappedStridesTranspose) {
  const std::vector<float> a{1, 2, 3, 4, 5, 6};
  std::vector<float> c(4);
  forward_from_host(tested_context(), Matmul{.a = {2, 3}, .b = {3, 2}},
                    {.a = a, .b = {a.data(), DataType::f32, {3, 2}, {1, 3}}, .c = c});
  EXPECT_EQ(c, (std::vector<float>{14, 32, 32, 77}));
}

TEST(Matmul, AnEmptySumLeavesBetaTimesTheOutput) {
  const std::vector<float> none;
  std::vector<float> c{1, 2};
  forward_from_host(tested_context(), Matmul{.a = {1, 0}, .b = {0, 2}},
                    {.a = none, .b = none, .c = c, .beta = 3});
  EXPECT_EQ(c, (std::vector<float>{3, 6}));
}

}  // namespace
}  // namespace anydnn::test
