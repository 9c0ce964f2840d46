// The same bits on every run, whatever the threads. The thread sanitizer runs this file too.

#include <latch>
#include <thread>

#include "check/workload.h"
#include "support/executors.h"
#include "support/problems.h"

namespace anydnn::test {
namespace {

Outputs run(const Tester& tester, const Variant& variant, const ContextOptions& context) {
  const GuardedCall call(tester.plan(variant, context), tester.inputs());
  call.run();
  EXPECT_EQ(call.overrun(), "");
  return call.outputs();
}

void on_threads(int count, const std::function<void(int)>& work) {
  std::latch all_started(count);
  std::vector<std::jthread> threads;
  for (int index = 0; index < count; ++index) {
    threads.emplace_back([&, index] {
      all_started.arrive_and_wait();
      work(index);
    });
  }
}

using Repeatability = testing::TestWithParam<Kind>;
ANYDNN_TEST_ALL_KINDS(Repeatability);

TEST_P(Repeatability, ThreadsAndExecutorsChangeNoBit) {
  ANYDNN_SKIP_UNLESS_ON(Device::cpu);
  const auto backwards = std::make_shared<BackwardsExecutor>();
  for (const Problem& problem : GetParam().large_problems()) {
    const Tester tester(problem, {.recipe = {.scalars = {.alpha = 0.75, .beta = 0.5}}});
    for (const Variant& variant : tester.variants()) {
      SCOPED_TRACE(tester.describe(variant));
      const Outputs alone = run(tester, variant, {.threads = 1});
      for (const int threads : {2, 3, 8}) {
        EXPECT_TRUE(same_bits(alone, run(tester, variant, {.threads = threads}))) << threads << " threads";
      }
      EXPECT_TRUE(same_bits(alone, run(tester, variant, {.executor = backwards})));
      EXPECT_TRUE(same_bits(alone, run(tester, variant, {.executor = std::make_shared<SpawningExecutor>()})));
    }
  }
  EXPECT_GT(backwards->most_tasks, 1) << "no problem was split, so this test has shown nothing";
}

// Blocks and threads take their turns in another order on every run.
TEST_P(Repeatability, AGpusSchedulingChangesNoBit) {
  ANYDNN_SKIP_UNLESS_ON(Device::cuda);
  for (const Problem& problem : GetParam().large_problems()) {
    const Tester tester(problem, {.recipe = {.scalars = {.alpha = 0.75, .beta = 0.5}}});
    for (const Variant& variant : tester.variants()) {
      EXPECT_TRUE(same_bits(tester.run(variant), tester.run(variant))) << tester.describe(variant);
    }
  }
}

TEST_P(Repeatability, AlignmentChangesNoBit) {
  for_each_seed(20, [](Random& random) {
    const Problem problem = GetParam().draw(random);
    const Tester tester(problem, random_trial(random));
    for (const Variant& variant : tester.variants()) {
      EXPECT_TRUE(same_bits(tester.run(variant, Flush::front), tester.run(variant, Flush::back)))
          << tester.describe(variant);
    }
  });
}

TEST_P(Repeatability, ThePlanDoesNotDependOnTheThreads) {
  for (const Problem& problem : GetParam().large_problems()) {
    EXPECT_EQ(Plan(Context({.threads = 1}), problem).explain(),
              Plan(Context({.threads = 8}), problem).explain());
  }
}

TEST_P(Repeatability, ManyThreadsRunOnePlan) {
  constexpr int callers = 4, calls = 3;
  const Context context = tested_context({}, {.threads = 3, .statistics = true});
  const Plan plan(context, GetParam().large_problems().front());
  // Each caller has data of its own, so that any sharing of workspace shows.
  const auto compute = [&](int caller) {
    const auto inputs = check::make_inputs(plan.problem(), {.seed = static_cast<uint64_t>(caller)});
    const check::Workload workload(context, plan, inputs);
    for (int call = 0; call < calls; ++call) workload.run();
    return workload.outputs();
  };

  std::array<Outputs, callers> together;
  on_threads(callers, [&](int caller) { together.at(caller) = compute(caller); });
  EXPECT_EQ(context.statistics().at(0).calls, callers * calls);
  for (int caller = 0; caller < callers; ++caller)
    EXPECT_TRUE(same_bits(together.at(caller), compute(caller)));
}

TEST(Planning, ManyThreadsAgree) {
  constexpr int planners = 6;
  const Context context({.statistics = true});
  std::array<std::string, planners> explanations;
  on_threads(planners, [&](int planner) {
    for (int64_t length = 3; length < 200; ++length) {
      explanations.at(planner) +=
          plan_forward(context, Conv{.x = {1, 16, length}, .w = {16, 16, 3}}).explain();
    }
  });
  for (const std::string& explanation : explanations) EXPECT_EQ(explanation, explanations.front());
}

}  // namespace
}  // namespace anydnn::test
