// What the planner chooses, and what it tells people: explain(), the statistics and the log.

#include <algorithm>

#include "check/workload.h"
#include "support/problems.h"
#include "support/refusal.h"
#include "support/surroundings.h"

namespace anydnn::test {
namespace {

constexpr std::string_view layer = "conv x=16x64x14x14 w=64x64x3x3 pad=1 layout=nhwc pass=backward_filter";

bool mentions(std::string_view text, std::string_view phrase) { return text.find(phrase) != text.npos; }

void run(const Context& context, const Plan& plan, int calls = 1) {
  const check::Workload workload(context, plan, check::make_inputs(plan.problem()));
  for (int call = 0; call < calls; ++call) workload.run();
}

using Planner = testing::TestWithParam<Kind>;
ANYDNN_TEST_ALL_KINDS(Planner);

TEST_P(Planner, TakesTheCheapestAndAccountsForTheRest) {
  for_each_seed(50, [](Random& random) {
    const Problem problem = GetParam().draw(random);
    const Plan plan(Context(), problem, random_trial(random).options);
    const std::string text = plan.explain();
    SCOPED_TRACE(text);
    EXPECT_TRUE(text.starts_with(to_string(plan.problem())));
    EXPECT_TRUE(mentions(text, "* " + plan.algorithm()));

    const Candidate& first = plan.candidates().front();
    EXPECT_EQ(first.name, plan.algorithm());
    EXPECT_EQ(first.workspace_size, plan.workspace_size());
    for (const Candidate& other : plan.candidates()) {
      EXPECT_TRUE(mentions(text, other.name) && mentions(text, other.declined));
      EXPECT_TRUE(!other.declined.empty() || other.estimated_seconds >= first.estimated_seconds);
    }
  });
}

TEST_P(Planner, LogsLinesThatCanBeReplayed) {
  const ScopedVariable verbose("ANYDNN_VERBOSE", "1");
  const Context context;
  for_each_seed(5, [&](Random& random) {
    const Plan plan(context, GetParam().draw(random), {.label = "two\nlines"});
    testing::internal::CaptureStderr();
    run(context, plan);
    const std::string line = testing::internal::GetCapturedStderr();
    EXPECT_TRUE(parse_problem(line) == plan.problem()) << line;
    EXPECT_TRUE(mentions(line, plan.algorithm())) << line;
    EXPECT_EQ(std::ranges::count(line, '\n'), 1) << line;
  });
}

TEST(Log, IsSilentUnlessAskedFor) {
  for (const char* value : std::initializer_list<const char*>{nullptr, "", "0"}) {
    const ScopedVariable verbose("ANYDNN_VERBOSE", value);
    const Context context;
    testing::internal::CaptureStderr();
    run(context, Plan(context, parse_problem("matmul a=2x2 b=2x2")));
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  }
}

TEST(Choice, FollowsTheWorkspaceLimit) {
  const Plan ample(Context(), parse_problem(layer)),
      frugal(Context(), ample.problem(), {.workspace_limit = 0});
  EXPECT_GT(ample.workspace_size(), 0);
  EXPECT_EQ(frugal.workspace_size(), 0);
  EXPECT_TRUE(mentions(ample.explain(), "workspace limit none"));
  EXPECT_TRUE(mentions(frugal.explain(), "workspace limit 0 B"));
}

TEST(Choice, CanBeOverruledButNotByOneWhoDeclines) {
  const Context context;
  const Plan usual(context, parse_problem("conv x=1x32x9x9 w=32x32x3x3 stride=2"));
  ASSERT_NE(usual.candidates().back().declined, "");
  for (const Candidate& candidate : usual.candidates()) {
    const auto overrule = [&] { return Plan(context, usual.problem(), {.algorithm = candidate.name}); };
    if (candidate.declined.empty()) {
      EXPECT_EQ(overrule().algorithm(), candidate.name);
    } else {
      EXPECT_TRUE(is_refused(overrule, {candidate.name, candidate.declined}, ErrorCode::not_supported));
    }
  }
}

TEST(Statistics, AreOffUnlessAskedFor) {
  const Context context;
  run(context, Plan(context, parse_problem("matmul a=2x2 b=2x2")));
  EXPECT_TRUE(context.statistics().empty());
}

TEST(Statistics, AddUpByLabel) {
  const Context context({.statistics = true});
  const Plan plan(context, parse_problem(layer), {.label = "block"});
  run(context, plan, 2);
  run(context, Plan(context, plan.problem(), {.label = "block"}));
  run(context, Plan(context, parse_problem("matmul a=2x3 b=3x4"), {.label = "head"}));

  const std::vector<Statistic> rows = context.statistics();
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[0].label, "block");
  EXPECT_EQ(rows[0].operation, "conv backward_filter");
  EXPECT_EQ(rows[0].algorithm, plan.algorithm());
  EXPECT_EQ(rows[0].calls, 3);
  EXPECT_EQ(rows[0].flops, 3 * 2.0 * 16 * 14 * 14 * 64 * 64 * 9);
  EXPECT_EQ(rows[0].workspace_bytes, plan.workspace_size());
  EXPECT_GT(rows[0].seconds, 0);
  EXPECT_GT(rows[0].planning_seconds, 0);
  EXPECT_EQ(rows[1].flops, 2 * 2 * 3 * 4);
}

TEST(Statistics, StartAfreshAfterAReset) {
  const Context context({.statistics = true});
  const Plan plan(context, parse_problem("matmul a=2x2 b=2x2"));
  run(context, plan, 2);
  context.reset_statistics();
  EXPECT_TRUE(context.statistics().empty());
  run(context, plan);
  EXPECT_EQ(context.statistics().at(0).calls, 1);
}

TEST(Statistics, HaveABoundedNumberOfRows) {
  const Context context({.statistics = true});
  const Problem problem = parse_problem("matmul a=2x2 b=2x2");
  for (int label = 0; label < 4200; ++label) Plan(context, problem, {.label = std::to_string(label)});
  EXPECT_EQ(context.statistics().size(), 4096 + 1);
  EXPECT_EQ(context.statistics().back().label, "(others)");
}

TEST(Statistics, PrintTheMostCostlyRowFirst) {
  const std::vector<Statistic> rows = {
      {.label = "cheap", .operation = "pool forward", .algorithm = "a", .calls = 1, .seconds = 0.001},
      {.label = "dear",
       .operation = "conv forward",
       .algorithm = "b",
       .calls = 7,
       .seconds = 2,
       .flops = 5e9,
       .workspace_bytes = 3 << 20,
       .tiles = 8,
       .direct_tiles = 1}};
  const std::string table = to_string(rows);
  for (const char* cell : {"cheap", "dear", " 7 ", "2.00 s", " 2.5 ", "3.0 MiB", "12.5%"}) {
    EXPECT_TRUE(mentions(table, cell)) << cell << " is not in\n" << table;
  }
  EXPECT_LT(table.find("dear"), table.find("cheap"));
}

}  // namespace
}  // namespace anydnn::test
