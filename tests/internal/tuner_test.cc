// The tuner's parts: the race, on a pretended clock, and the data that it times on.

#include <cmath>
#include <set>

#include <gtest/gtest.h>

#include "api/context_state.h"
#include "planner/choice.h"
#include "planner/race.h"
#include "planner/sample_operands.h"

namespace anydnn {
namespace {

struct Outcome {
  std::vector<double> seconds;
  std::vector<int> turns;
  double spent = 0;
};

// `slowdown` is the noise on a contestant's turn.
Outcome pretend(const std::vector<double>& truth, const std::function<double(size_t, int)>& slowdown = {}) {
  Outcome outcome{.seconds = {}, .turns = std::vector<int>(truth.size())};
  outcome.seconds = race(truth.size(), [&](size_t i, int calls) {
    const double seconds = truth[i] * calls * (slowdown ? slowdown(i, outcome.turns[i]) : 1);
    ++outcome.turns[i];
    outcome.spent += seconds;
    return seconds;
  });
  return outcome;
}

TEST(Race, SeesThroughAColdStartAndBusySpells) {
  const std::vector<double> truth{1.05e-3, 1e-3, 1.1e-3};
  const auto noise = [](size_t i, int turn) { return i != 1 ? 1 : turn == 0 ? 50 : turn % 3 != 0 ? 1.8 : 1; };
  EXPECT_EQ(pretend(truth, noise).seconds, truth);
}

TEST(Race, DropsClearLosersButNotTheOneToBeat) {
  const std::vector<int> turns = pretend({5e-3, 1e-3, 5e-3, 1.01e-3}).turns;
  EXPECT_EQ(turns[2], 2);
  EXPECT_GT(turns[1], 10);
  EXPECT_EQ(turns[0], turns[1]);
  EXPECT_EQ(turns[3], turns[1]);
}

TEST(Race, IsBoundedWhateverACallTakes) {
  EXPECT_LT(pretend(std::vector(6, 1e-6)).spent, 0.03);
  EXPECT_LT(pretend(std::vector(6, 1e-2)).spent, 0.6);
  EXPECT_EQ(pretend({10, 10}).turns, std::vector({3, 3}));
  EXPECT_GT(pretend({0}).seconds[0], 0);
}

double element(const Tensor& tensor, int64_t i) {
  if (tensor.dtype() == DataType::f64) return tensor.data<double>()[i];
  if (tensor.dtype() == DataType::f32) return tensor.data<float>()[i];
  const int bits = tensor.data<uint16_t>()[i];
  const auto [fraction_bits, bias] = tensor.dtype() == DataType::f16 ? std::pair(10, 15) : std::pair(7, 127);
  const int one = 1 << fraction_bits;
  return std::ldexp(one + bits % one, bits / one - bias - fraction_bits);
}

TEST(SampleOperands, AreVariedAndOrdinaryInEveryType) {
  constexpr int64_t count = 600'001;  // more than one block, with a ragged end
  const Context context;
  for (const DataType dtype : {DataType::f32, DataType::f64, DataType::bf16, DataType::f16}) {
    const Operand operand{.name = "x", .dims = {count}, .dtype = dtype};
    const SampleOperands sample({&operand, 1}, *context.state().queue, Device::cpu);
    std::set<double> early;
    for (int64_t i = 0; i < count; ++i) {
      const double value = element(sample.tensors[0], i);
      ASSERT_TRUE(value >= 0.5 && value < 1) << to_string(dtype) << " element " << i << " is " << value;
      if (i < 1000) early.insert(value);
    }
    EXPECT_GT(early.size(), 100) << to_string(dtype);
  }
}

TEST(SampleOperands, SendNoTileDirect) {
  const Context context;
  Queue& queue = *context.state().queue;
  for (const Pass pass : {Pass::forward, Pass::backward_data, Pass::backward_filter}) {
    const Problem problem{Conv{.x = {2, 32, 13, 13}, .w = {32, 32, 3, 3}, .padding = {1}}, pass};
    TileCounts tiles;
    const Plan plan(context, problem);
    const SampleOperands sample(plan.operands(), queue, Device::cpu);
    for (const Candidate& candidate : plan.candidates()) {
      if (!candidate.declined.empty()) continue;
      const Offer offer = choose({&context.state().backend, {problem}, candidate.name}).offer;
      const auto workspace = queue.allocate(offer.workspace_bytes);
      Call call{.tensors = sample.tensors,
                .workspace = static_cast<std::byte*>(workspace.get()),
                .queue = &queue,
                .tiles = &tiles};
      queue.submit(offer.run, call);
    }
    EXPECT_GT(tiles.all, 0) << to_string(pass);
    EXPECT_EQ(tiles.direct, 0) << to_string(pass);
  }
}

}  // namespace
}  // namespace anydnn
