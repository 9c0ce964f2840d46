// A good guest: the default number of threads, exit and fork.
// Quotas are in internal/cgroup_test.cc, and the exported symbols in package_test.py.

#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

#include "check/workload.h"
#include "support/refusal.h"
#include "support/surroundings.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

int default_threads(const char* own, const char* openmp) {
  const ScopedVariable first("ANYDNN_NUM_THREADS", own), second("OMP_NUM_THREADS", openmp);
  return Context().threads();
}

TEST(DefaultThreads, FollowTheEnvironment) {
  EXPECT_EQ(default_threads("5", nullptr), 5);
  EXPECT_EQ(default_threads(" 5\n", "7"), 5);
  EXPECT_EQ(default_threads(nullptr, "7"), 7);
  EXPECT_EQ(default_threads("", "7,2,1"), 7);
  EXPECT_EQ(default_threads(nullptr, "99999999"), 1024);
}

TEST(DefaultThreads, YieldToTheCaller) {
  const ScopedVariable own("ANYDNN_NUM_THREADS", "5");
  EXPECT_EQ(Context({.threads = 3}).threads(), 3);
}

TEST(DefaultThreads, RefuseOurOwnBadVariableAndIgnoreOpenMps) {
  for (const char* bad : {"0", "-1", "two", "2.5", "99999999999999999999"}) {
    EXPECT_TRUE(is_refused([&] { default_threads(bad, nullptr); }, {"ANYDNN_NUM_THREADS", bad, "1 to 1024"}));
    EXPECT_EQ(default_threads(nullptr, bad), default_threads(nullptr, nullptr)) << bad;
  }
}

TEST(DefaultThreads, RespectAffinity) {
  cpu_set_t all, one;
  ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
  EXPECT_LE(default_threads(nullptr, nullptr), CPU_COUNT(&all));
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(default_threads(nullptr, nullptr), 1);
  ASSERT_EQ(sched_setaffinity(0, sizeof all, &all), 0);
}

// Exit handlers and static destructors run after the main thread's thread_local objects are gone.
TEST(ExitDeathTest, PlansStillRunInAnExitHandler) {
  static constexpr auto convolve = [] {
    const std::vector<float> x(6400, 1), w(2304, 1);
    std::vector<float> y(5184);
    run_forward(Context({.threads = 1}), Conv{.x = {1, 16, 20, 20}, .w = {16, 16, 3, 3}},
                {.x = x, .w = w, .y = y}, {.math = Math::strict});
    return static_cast<int>(y.back());
  };
  const auto convolve_now_and_at_exit = [] {
    static_cast<void>(std::atexit([] { _exit(convolve()); }));
    std::exit(convolve() - 1);  // NOLINT(concurrency-mt-unsafe)
  };
  EXPECT_EXIT(convolve_now_and_at_exit(), testing::ExitedWithCode(16 * 9), "");
}

// Whether `check` returns true in a child process. The alarm ends a child that hangs.
bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit([&]() noexcept { return check(); }() ? 0 : 1);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

int64_t threads_in_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

class Fork : public testing::Test {
 protected:
  Outputs compute(const Context& context) const {
    const check::Workload workload(context, Plan(context, problem_), inputs_);
    workload.run();
    return workload.outputs();
  }

  // The inherited context and a new one both work, and on workers of the child's own.
  bool child_is_sound() const {
    return same_bits(compute(context_), expected_) &&
           same_bits(compute(Context({.threads = 2})), expected_) && threads_in_process() > 1;
  }

  const Context context_{{.threads = 4, .statistics = true}};
  const Problem problem_ =
      parse_problem("conv x=4x32x20x20 w=32x32x3x3 pad=1 layout=nhwc pass=backward_filter");
  const reference::Evaluation inputs_ = check::make_inputs(problem_);
  const Outputs expected_ = compute(context_);
};

TEST_F(Fork, LeavesChildGrandchildAndParentWorking) {
  EXPECT_TRUE(
      holds_in_child([&] { return child_is_sound() && holds_in_child([&] { return child_is_sound(); }); }));
  EXPECT_TRUE(same_bits(compute(context_), expected_));
}

TEST_F(Fork, IsSafeWhileOtherThreadsPlanAndRun) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a child can inherit the sanitizer's own allocator locked";
#endif
  const std::jthread runner([&](const std::stop_token& stop) {
    const check::Workload workload(context_, Plan(context_, problem_), inputs_);
    while (!stop.stop_requested()) workload.run();
  });
  const std::jthread planner([&](const std::stop_token& stop) {
    for (int64_t rows = 1; !stop.stop_requested(); ++rows) {
      plan_forward(context_, Matmul{.a = {rows % 50, 4}, .b = {4, 4}});
    }
  });
  for (int round = 0; round < 30; ++round) ASSERT_TRUE(holds_in_child([&] { return child_is_sound(); }));
}

}  // namespace
}  // namespace anydnn::test
