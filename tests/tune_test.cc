// tune(), and how a context's plans follow it. Nothing here depends on which algorithm is really the fastest.

#include <algorithm>

#include "support/device.h"
#include "support/problems.h"
#include "support/refusal.h"
#include "support/surroundings.h"

namespace anydnn::test {
namespace {

Problem layer(int batch = 1) { return {Conv{.x = {batch, 3, 2, 2}, .w = {8, 3, 3, 3}, .padding = {1}}}; }

bool was_timed(const Candidate& candidate) { return candidate.measured_seconds > 0; }

bool is_tuned(const Plan& plan) { return plan.explain().find("ranking is tuned") != std::string::npos; }

std::vector<std::pair<std::string, double>> times(std::span<const Candidate> candidates) {
  std::vector<std::pair<std::string, double>> pairs;
  for (const Candidate& candidate : candidates)
    pairs.emplace_back(candidate.name, candidate.measured_seconds);
  return pairs;
}

using Tuning = testing::TestWithParam<Kind>;
ANYDNN_TEST_ALL_KINDS(Tuning);

TEST_P(Tuning, TimesAllThatFitAndLaterPlansFollow) {
  for_each_seed(2, [](Random& random) {
    const Context context(tested_device());
    const Problem problem = as_tested(GetParam().draw(random));
    const PlanOptions options{.workspace_limit = random_trial(random).options.workspace_limit};
    const Plan before(context, problem, options);
    SCOPED_TRACE(before.explain());
    const bool has_work = std::ranges::any_of(before.operands(), [](const Operand& operand) {
      return operand.is_output() && !operand.dims.empty() && operand.dims.elements() > 0;
    });

    const std::vector<Candidate> ranked = tune(context, problem, options);
    ASSERT_EQ(ranked.size(), before.candidates().size());
    for (const Candidate& candidate : ranked) {
      EXPECT_EQ(was_timed(candidate), has_work && candidate.declined.empty()) << candidate.name;
      EXPECT_EQ(candidate.is_default, candidate.name == before.algorithm()) << candidate.name;
    }
    EXPECT_TRUE(std::is_sorted(ranked.begin(), std::ranges::find_if_not(ranked, was_timed),
                               [](auto& a, auto& b) { return a.measured_seconds < b.measured_seconds; }));

    const Plan after(context, problem, options);
    EXPECT_EQ(after.algorithm(), ranked.front().name);
    EXPECT_EQ(times(after.candidates()), times(ranked));
    EXPECT_EQ(is_tuned(after), has_work);
    EXPECT_FALSE(is_tuned(before));
  });
}

TEST(Tune, ChangesOnlyItsOwnContextAndProblem) {
  const Context context(tested_device());
  tune(context, layer());
  EXPECT_TRUE(is_tuned(Plan(context, layer())));
  EXPECT_FALSE(is_tuned(Plan(Context(tested_device()), layer())));
  EXPECT_FALSE(is_tuned(Plan(context, layer(2))));
  EXPECT_FALSE(is_tuned(Plan(context, {layer().operation, Pass::backward_data})));
  EXPECT_FALSE(is_tuned(Plan(context, layer(), {.math = Math::strict})));
}

TEST(Tune, AgainReplacesTheRankingDespiteThePlanCache) {
  const Context context(tested_device());
  for (int time = 0; time < 3; ++time) {
    const std::vector<Candidate> ranked = tune(context, layer());
    EXPECT_EQ(times(Plan(context, layer()).candidates()), times(ranked));
  }
}

TEST(Tune, UnderALimitSaysNothingAboutHigherOnes) {
  const Context context(tested_device());
  const auto frugal = times(tune(context, layer(), {.workspace_limit = 100}));
  EXPECT_FALSE(is_tuned(Plan(context, layer())));
  EXPECT_TRUE(is_tuned(Plan(context, layer(), {.workspace_limit = 0})));

  const auto ample = times(tune(context, layer()));
  EXPECT_EQ(times(Plan(context, layer()).candidates()), ample);
  EXPECT_EQ(times(Plan(context, layer(), {.workspace_limit = 100}).candidates()), frugal);
}

TEST(Tune, UnderStrictMathRanksEveryBatchAlike) {
  const Context context(tested_device());
  const PlanOptions strict{.math = Math::strict};
  tune(context, layer(1), strict);
  const auto latest = times(tune(context, layer(2), strict));
  for (const int batch : {1, 2, 50})
    EXPECT_EQ(times(Plan(context, layer(batch), strict).candidates()), latest);
  EXPECT_NE(Plan(context, layer(50), strict).explain().find("measured on conv x=2x3"), std::string::npos);
}

TEST(Tune, TimesANamedAlgorithmAloneAndForgetsIt) {
  const Context context(tested_device());
  const std::vector<Candidate> ranked = tune(context, layer(), {.algorithm = "implicit_gemm"});
  EXPECT_EQ(ranked.front().name, "implicit_gemm");
  EXPECT_EQ(std::ranges::count_if(ranked, was_timed), 1);
  EXPECT_FALSE(is_tuned(Plan(context, layer())));
}

TEST(Tune, HasNothingToTimeInAnEmptyBatch) {
  const std::vector<Candidate> ranked = tune(Context(tested_device()), layer(0));
  EXPECT_EQ(ranked.front().declined, "");
  EXPECT_TRUE(std::ranges::none_of(ranked, was_timed));
}

TEST(Tune, StaysOutOfTheStatisticsAndTheLog) {
  const ScopedVariable verbose("ANYDNN_VERBOSE", "1");
  const Context context({.device = tested_device(), .statistics = true});
  testing::internal::CaptureStderr();
  tune(context, layer());
  // The emulated cuBLAS logs products of its own.
  EXPECT_EQ(testing::internal::GetCapturedStderr().find("conv"), std::string::npos);
  EXPECT_TRUE(context.statistics().empty());
}

TEST(Tune, LeavesBadProblemsRefusedAsBefore) {
  const Context context(tested_device());
  tune(context, layer());
  const Problem bad{Conv{}};
  EXPECT_TRUE(is_refused([&] { tune(context, bad); }, {"conv forward: x"}));
  EXPECT_TRUE(is_refused([&] { Plan(context, bad, {.math = Math::strict}); }, {"conv forward: x"}));
  EXPECT_TRUE(is_refused([&] { tune(context, layer(), {.algorithm = "magic"}); }, {"no algorithm 'magic'"}));
}

}  // namespace
}  // namespace anydnn::test
