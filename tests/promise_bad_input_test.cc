// Bad input is refused with a message that says what is wrong, before anything is written.

#include <limits>

#include "support/executors.h"
#include "support/problems.h"
#include "support/refusal.h"

namespace anydnn::test {
namespace {

constexpr int64_t huge = std::numeric_limits<int64_t>::max();

TEST(BadProblem, IsRefusedWithItsReason) {
  struct Case {
    Problem problem;
    std::string_view argument, remedy;
  };
  const Dims x{1, 6, 8, 8}, w{4, 6, 3, 3};
  const std::vector<Case> cases = {
      {{Conv{.x = {6, 8}, .w = w}}, "conv forward: x [6, 8]", "needs 3 to 5"},
      {{Conv{.x = x, .w = {4, 6, 3}}}, "w [4, 6, 3]", "needs 4"},
      {{Conv{.x = x, .w = {4, 5, 3, 3}}}, "has 6 channels", "would be [4, 6, 3, 3]"},
      {{Conv{.x = x, .w = {4, 6, 0, 3}}}, "w [4, 6, 0, 3]", "at least 1"},
      {{Conv{.x = {1, 6, -8, 8}, .w = w}}, "x [1, 6, -8, 8]", "negative"},
      {{Conv{.x = {huge, 6, 8, 8}, .w = w}}, "too large", "2^48"},
      {{Conv{.x = {0, 6, huge, huge}, .w = w}}, "too large", "2^48"},
      {{Conv{.x = x, .w = w, .stride = {0}}}, "stride [0, 0]", "from 1"},
      {{Conv{.x = x, .w = w, .stride = {1, 1, 1}}}, "stride [1, 1, 1]", "each of the 2 spatial axes"},
      {{Conv{.x = x, .w = w, .padding = {-1}}}, "padding [-1, -1]", "from 0"},
      {{Conv{.x = x, .w = w, .padding = {huge}}}, "padding", "2^31 - 1"},
      {{Conv{.x = x, .w = w, .padding = {1 << 30}}}, "y [", "too large"},
      {{Conv{.x = x, .w = w, .dilation = {1 << 30}}}, "dilation", "spans more than"},
      {{Conv{.x = x, .w = w, .groups = 0}}, "groups is 0", "at least 1"},
      {{Conv{.x = x, .w = w, .groups = 4}}, "groups=4", "must divide"},
      {{Conv{.x = {1, 6, 2, 2}, .w = {4, 3, 3, 3}, .stride = {2}, .groups = 2}}, "spans 3", "has only 2"},
      {{Conv{.x = x, .w = w, .layout = Layout{7}}}, "layout is 7", "not one of its values"},
      {{Conv{.x = x, .w = w}, Pass::backward}, "conv backward: ", "backward_data, backward_filter"},
      {{Conv{.x = x, .w = w, .padding_after = {1, -1}}}, "padding_after [1, -1]", "from 0"},
      {{Conv{.x = {1, 6, 1, 1}, .w = w, .padding_after = {1}}}, "spans 3", "padding of 0 and 1"},
      {{Conv{.x = x, .w = w, .stride = {2}, .output_padding = {1}}}, "output_padding", "only a transposed"},
      {{Conv{.x = x, .w = w, .transposed = true}}, "has 6 channels", "[input channels, output"},
      {{Conv{.x = x, .w = {6, 4, 3, 3}, .groups = 4, .transposed = true}}, "groups=4", "must divide"},
      {{Conv{.x = x, .w = {6, 4, 3, 3}, .transposed = true, .output_padding = {1}}},
       "output_padding [1, 1]",
       "less than the stride"},
      {{Conv{.x = x, .w = {6, 4, 3, 3}, .padding = {5}, .transposed = true}}, "takes 10", "only 10"},
      {{Conv{.x = {1, 6, 0}, .w = {6, 4, 3}, .transposed = true}}, "empty on axis 2", "at least 1"},
      {{Conv{.x = {1, 1, int64_t{1} << 40}, .w = {1, 1, 1}, .stride = {1 << 30}, .transposed = true}},
       "stride",
       "2^48"},
      {{Conv{.x = x, .w = w, .activation = ActivationKind::relu}, Pass::backward_data},
       "only the forward",
       "activation's own backward"},
      {{Matmul{.a = {2, 3}, .b = {4, 5}}}, "matmul forward: a [2, 3]", "b needs as many rows"},
      {{Matmul{.a = {1 << 30, 1}, .b = {1, 1 << 30}}}, "c [", "too large"},
      {{Norm{.x = {6}}}, "norm forward: x [6]", "needs 2 to 5"},
      {{Norm{.x = x, .epsilon = -1}}, "epsilon is -1", "at least 0"},
      {{Norm{.x = x, .epsilon = std::numeric_limits<double>::quiet_NaN()}}, "epsilon is nan", "finite"},
      {{Activation{}}, "activation forward: x []", "needs 1 to 8"},
      {{Pool{.x = x}}, "pool forward: window []", "one value for each"},
      {{Pool{.x = x, .window = {9}}}, "spans 9", "has only 8"},
      {{Pool{.x = x, .window = {2}, .padding = {2}}}, "padding [2, 2]", "less than the window"},
      {{Softmax{.x = {6}}}, "softmax forward: x [6]", "needs 2 to 5"},
  };
  for (const Case& bad : cases) {
    EXPECT_TRUE(is_refused([&] { Plan(Context(), bad.problem); }, {bad.argument, bad.remedy}));
  }
}

TEST(BadOptions, AreRefusedWithTheirReason) {
  const auto executor = std::make_shared<BackwardsExecutor>();
  EXPECT_TRUE(is_refused([] { Context({.threads = -1}); }, {"threads is -1", "from 1 to 1024"}));
  EXPECT_TRUE(
      is_refused([&] { Context({.threads = 2, .executor = executor}); }, {"threads is 2", "must be 0"}));
  EXPECT_TRUE(is_refused([] { Context(Device{9}); }, {"9 is not a device"}));
  EXPECT_TRUE(is_refused([] { Context({.simd = "mmx"}); }, {"'mmx'", simd_targets().front()},
                         ErrorCode::not_supported));

  const Problem problem = parse_problem("matmul a=2x2 b=2x2");
  const std::string known = Plan(Context(), problem).algorithm();
  EXPECT_TRUE(is_refused([&] { Plan(Context(), problem, {.algorithm = "magic"}); }, {"'magic'", known}));
  EXPECT_TRUE(is_refused([&] { Plan(Context(), problem, {.math = Math{5}}); }, {"math is 5"}));
}

// A sound call, which each test then spoils in one way.
class BadArguments : public testing::TestWithParam<Kind> {
 protected:
  testing::AssertionResult refuses(const Arguments& arguments,
                                   std::initializer_list<std::string_view> phrases,
                                   Workspace workspace = {}) const {
    testing::AssertionResult refused = is_refused([&] { plan_.run(arguments, workspace); }, phrases);
    return refused ? same_bits(call_.outputs(), untouched_) << " (written despite the refusal)" : refused;
  }

  Arguments with(size_t index, const ConstTensor& tensor) const {
    Arguments arguments = call_.arguments();
    arguments.tensors.at(index) = tensor;
    return arguments;
  }

  // Calls visit(index, operand, tensor) for each tensor of the call.
  void for_each_tensor(const auto& visit) const {
    for (size_t i = 0; i < plan_.operands().size(); ++i) {
      const ConstTensor& tensor = call_.arguments().tensors.at(i);
      if (tensor.present()) visit(i, plan_.operands()[i], tensor);
    }
  }

  const Plan plan_{Context(), GetParam().large_problems().front()};
  const GuardedCall call_{plan_, check::make_inputs(plan_.problem())};
  const Outputs untouched_ = call_.outputs();
};
ANYDNN_TEST_ALL_KINDS(BadArguments);

TEST_P(BadArguments, AMissingTensor) {
  const std::string_view pass = to_string(plan_.problem().pass);
  for_each_tensor([&](size_t i, const Operand& operand, const ConstTensor&) {
    if (operand.optional && operand.needs.empty()) return;
    EXPECT_TRUE(
        refuses(with(i, {}), {pass, operand.name, operand.optional ? "both or neither" : "is missing"}));
  });
}

TEST_P(BadArguments, AMalformedTensor) {
  for_each_tensor([&](size_t i, const Operand& operand, const ConstTensor& tensor) {
    const auto refuses_view = [&](const void* data, DataType dtype, const Dims& dims, const Dims& strides,
                                  std::string_view reason) {
      return refuses(with(i, {data, dtype, dims, strides}), {operand.name, reason});
    };
    const auto* data = tensor.data<char>();
    const DataType dtype = tensor.dtype();
    const Dims &dims = tensor.dims(), &strides = tensor.strides();
    Dims longer = dims;
    ++longer[0];

    EXPECT_TRUE(refuses_view(data, DataType::f16, dims, strides,
                             "is f16, but the problem needs " + std::string(to_string(dtype))));
    EXPECT_TRUE(refuses_view(data, dtype, longer, strides, "needs"));
    EXPECT_TRUE(refuses_view(data, dtype, {dims.elements() - 1}, {1}, std::to_string(dims.elements())));
    EXPECT_TRUE(refuses_view(data, dtype, dims, {}, "strides"));
    EXPECT_TRUE(refuses_view(data, dtype, dims, Dims::filled(dims.rank(), huge), "spans more than"));
    EXPECT_TRUE(refuses_view(data, dtype, dims, Dims::filled(dims.rank(), -huge - 1), "spans more than"));
    EXPECT_TRUE(refuses_view(nullptr, dtype, dims, strides, "null pointer"));
    EXPECT_TRUE(refuses_view(data + 1, dtype, dims, strides, "not aligned"));
  });
}

TEST_P(BadArguments, AnOutputThatOverlaps) {
  const ConstTensor& input = call_.arguments().tensors.front();
  for_each_tensor([&](size_t i, const Operand& operand, const ConstTensor& tensor) {
    if (!operand.is_output()) return;
    const Dims& dims = tensor.dims();
    const ConstTensor folded(tensor.data(), tensor.dtype(), dims, Dims::filled(dims.rank(), 0));
    const ConstTensor astride(input.data<double>() + 1, tensor.dtype(), dims, tensor.strides());
    EXPECT_TRUE(refuses(with(i, folded), {operand.name, "overlap itself"}));
    EXPECT_TRUE(i == 0 || refuses(with(i, astride), {operand.name, "overlaps"})) << operand.name;
  });
}

TEST_P(BadArguments, AMomentumOutOfRange) {
  Arguments arguments = call_.arguments();
  arguments.scalars.momentum = 1.5;
  EXPECT_TRUE(refuses(arguments, {"momentum is 1.5", "from 0 to 1"}));
}

TEST(BadWorkspace, IsRefusedWithNothingWritten) {
  const Plan plan(Context(),
                  parse_problem("conv x=16x64x14x14 w=64x64x3x3 pad=1 layout=nhwc pass=backward_filter"));
  ASSERT_GT(plan.workspace_size(), 0);
  const GuardedCall call(plan, check::make_inputs(plan.problem()));
  const Outputs untouched = call.outputs();

  std::vector<std::byte> too_small(plan.workspace_size() - 1);
  EXPECT_TRUE(is_refused([&] { plan.run(call.arguments(), too_small); },
                         {std::to_string(too_small.size()), std::to_string(plan.workspace_size())}));

  std::vector<float> shared(plan.workspace_size() + static_cast<size_t>(plan.output_dims().elements()));
  Arguments arguments = call.arguments();
  arguments.tensors[2] = ConstTensor(shared.data(), plan.output_dims());
  EXPECT_TRUE(is_refused([&] { plan.run(arguments, std::as_writable_bytes(std::span(shared))); },
                         {"dw overlaps the workspace"}));
  EXPECT_TRUE(same_bits(call.outputs(), untouched));
}

TEST(BadPreparedWeights, AreRefusedWithNothingWritten) {
  const Context context;
  const Conv conv{.x = {1, 2, 3, 3}, .w = {1, 2, 3, 3}}, other{.x = {1, 2, 3, 3}, .w = {1, 2, 1, 1}};
  const auto plan = plan_inference(context, conv);
  const std::vector<float> x(18), w(18), short_w(2);
  std::vector<float> y{7};

  EXPECT_TRUE(is_refused([&] { plan.prepare(short_w); }, {"w holds 2 elements", "needs 18"}));
  EXPECT_TRUE(is_refused([&] { plan_forward(context, conv).prepare(w); }, {"plan for inference"}));
  EXPECT_TRUE(is_refused([&] { plan.run({.x = x, .w = PreparedWeights(), .y = y}); }, {"Plan::prepare()"}));
  const PreparedWeights foreign = plan_inference(context, other).prepare(short_w);
  EXPECT_TRUE(is_refused([&] { plan.run({.x = x, .w = foreign, .y = y}); }, {"prepare them with this plan"}));
  EXPECT_EQ(y[0], 7);
}

}  // namespace
}  // namespace anydnn::test
