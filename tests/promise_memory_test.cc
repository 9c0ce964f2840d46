// Workspace stays within its limit, warm calls allocate nothing, and caches are capped.
// That nothing is touched out of bounds is checked wherever a Tester runs.

#include <malloc.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <new>
#include <set>

#include "check/workload.h"
#include "support/executors.h"
#include "support/problems.h"

namespace {

std::atomic<int64_t> allocations = 0;
std::atomic<int64_t> live_bytes = 0;  // from operator new

}  // namespace

// The library's two ways to memory, replaced for this program by ones that count.

[[gnu::noinline]] void* operator new(size_t bytes) {
  void* memory = std::malloc(std::max<size_t>(bytes, 1));
  if (memory == nullptr) throw std::bad_alloc();
  ++allocations;
  live_bytes += static_cast<int64_t>(malloc_usable_size(memory));
  return memory;
}

[[gnu::noinline]] void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  return operator new(bytes);
}

[[gnu::noinline]] void operator delete(void* memory) noexcept {
  live_bytes -= static_cast<int64_t>(malloc_usable_size(memory));
  std::free(memory);
}

void operator delete(void* memory, size_t) noexcept { operator delete(memory); }

extern "C" [[gnu::visibility("default")]] int posix_memalign(void** memory, size_t alignment,
                                                             size_t bytes) noexcept {
  ++allocations;
  *memory = memalign(alignment, bytes);
  return *memory != nullptr ? 0 : ENOMEM;
}

namespace anydnn::test {
namespace {

int64_t allocations_in(const auto& action) {
  const int64_t before = allocations;
  action();
  return allocations - before;
}

using Memory = testing::TestWithParam<Kind>;
ANYDNN_TEST_ALL_KINDS(Memory);

TEST_P(Memory, WorkspaceStaysWithinEveryLimit) {
  const auto try_limits = [](const Problem& problem) {
    for (const std::string& simd : tested_targets()) {
      const Context context = tested_context(simd);
      const size_t ample = Plan(context, problem).workspace_size();
      for (const size_t limit :
           std::initializer_list<size_t>{0, 1, 64, 65, 100'000, ample / 2, ample - 1, ample}) {
        const Plan plan(context, problem, {.workspace_limit = limit});
        EXPECT_LE(plan.workspace_size(), limit) << plan.explain();
        for (const Candidate& candidate : plan.candidates()) {
          EXPECT_TRUE(!candidate.declined.empty() || candidate.workspace_size <= limit) << plan.explain();
        }
      }
    }
  };
  for (const Problem& problem : GetParam().large_problems()) try_limits(problem);
  for_each_seed(50, [&](Random& random) { try_limits(GetParam().draw(random)); });
}

TEST_P(Memory, LargeProblemsAreRightUnderEveryLimit) {
  for (const Problem& problem : GetParam().large_problems()) {
    const size_t ample = Plan(tested_context(), problem).workspace_size();
    for (const size_t limit : std::set<size_t>{0, ample / 2, ample}) {
      const Tester tester(problem, {.options = {.workspace_limit = limit}});
      EXPECT_TRUE(tester.matches_reference(tester.variants().front()));
    }
  }
}

// A thread's first task allocates its scratch, so the split here is over the caller's thread alone.
TEST_P(Memory, AWarmCallAllocatesNothing) {
  ANYDNN_SKIP_UNLESS_ON(Device::cpu);  // a GPU's driver allocates as it pleases
  const ContextOptions options{.executor = std::make_shared<BackwardsExecutor>(), .statistics = true};
  for (const Problem& problem : GetParam().large_problems()) {
    const Tester tester(problem);
    for (const Variant& variant : tester.variants()) {
      if (variant.simd != simd_targets().front()) continue;
      const Plan plan = tester.plan(variant, options);
      const GuardedCall call(plan, tester.inputs());
      const auto on_pooled_workspace = [&] { plan.run(call.arguments()); };
      on_pooled_workspace();
      EXPECT_EQ(allocations_in(on_pooled_workspace), 0) << tester.describe(variant);
      EXPECT_EQ(allocations_in([&] { call.run(); }), 0) << tester.describe(variant);
    }
  }
}

TEST(Allocations, ThePoolOfThreadsMakesNonePerCall) {
  constexpr int calls = 200, most_for_starting_up = 10;
  const Context context({.threads = 2});
  const Plan plan(context, parse_problem("matmul a=256x128 b=128x256"));
  const check::Workload workload(context, plan, check::make_inputs(plan.problem()));
  workload.run();
  const auto run_often = [&] {
    for (int call = 0; call < calls; ++call) workload.run();
  };
  EXPECT_LE(allocations_in(run_often), most_for_starting_up);
}

TEST(Allocations, OfTheLibraryAreSeenByThisProgram) {
  const Context context;
  EXPECT_EQ(allocations_in([&] { Array(context, {4}); }), 2);  // the elements, and their owner
}

TEST(PlanCache, LevelsOffUnderItsCap) {
  constexpr int64_t cap = 8 << 20;
  const Context context;
  const auto plan = [&](int64_t length) {
    plan_forward(context, Conv{.x = {1, 16, length}, .w = {16, 16, 3}});
  };
  const int64_t before = live_bytes;
  for (int64_t length = 100; length < 20'100; ++length) plan(length);
  EXPECT_LE(live_bytes - before, cap);

  // A hit allocates only the plan itself.
  EXPECT_EQ(allocations_in([&] { plan(20'099); }), 1);
  EXPECT_GT(allocations_in([&] { plan(100); }), 1);
}

}  // namespace
}  // namespace anydnn::test
