// Accuracy and locality on random geometry, for every algorithm on every SIMD target.
// The tester's guard pages and NaN-filled outputs hold each run to the promise on memory as well.

#include <algorithm>
#include <limits>

#include "support/problems.h"

namespace anydnn::test {
namespace {

using Accuracy = testing::TestWithParam<Kind>;
ANYDNN_TEST_ALL_KINDS(Accuracy);

TEST_P(Accuracy, HoldsOnRandomProblems) {
  for_each_seed(150, [](Random& random) {
    const Problem problem = GetParam().draw(random);
    EXPECT_TRUE(Tester(problem, random_trial(random)).matches_reference());
  });
}

// The judge wants a NaN exactly where the reference has one.
TEST_P(Accuracy, ANanReachesOnlyWhatDependsOnIt) {
  for_each_seed(30, [](Random& random) {
    const Problem problem = GetParam().draw(random);
    Tester tester(problem, random_trial(random));
    const std::vector<Operand> all = operands(problem);
    const auto gradient =
        std::ranges::find_if(all, [](const Operand& it) { return it.name == "dy" || it.name == "dloss"; });
    reference::Values& values = tester[gradient != all.end() ? gradient->name : all.front().name];
    if (values.data.empty()) return;
    values[random.between(0, std::ssize(values.data) - 1)] = std::numeric_limits<double>::quiet_NaN();
    EXPECT_TRUE(tester.matches_reference());
  });
}

TEST_P(Accuracy, StrictMathAlwaysHasAnAnswer) {
  for_each_seed(10, [](Random& random) {
    const Trial strict{.options = {.workspace_limit = 0, .math = Math::strict}};
    EXPECT_TRUE(Tester(GetParam().draw(random), strict).matches_reference());
  });
}

}  // namespace
}  // namespace anydnn::test
