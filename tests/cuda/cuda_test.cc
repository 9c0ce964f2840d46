// What a GPU adds to the API: its memory, streams and failures. This is built twice, against the CUDA runtime
// and against hostcuda, and plays the part of a program that calls CUDA itself.

#include <atomic>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include <cuda_runtime_api.h>

#include "check/judge.h"
#include "check/workload.h"
#include "support/holds.h"
#include "support/problems.h"
#include "support/refusal.h"

namespace anydnn::test {
namespace {

constexpr std::string_view with_workspace = "conv x=4x32x20x20 w=32x32x3x3 pad=1 layout=nhwc";

void expect(cudaError_t status) { EXPECT_EQ(status, cudaSuccess) << cudaGetErrorString(status); }

Array on_gpu(const Context& context, const std::vector<float>& values) {
  Array array(context, {std::ssize(values)});
  copy(context, values, array);
  return array;
}

std::vector<float> on_host(const Context& context, const ConstTensor& tensor) {
  std::vector<float> values(static_cast<size_t>(tensor.dims().elements()));
  copy(context, tensor, values);
  return values;
}

// A problem with its tensors on the GPU, and the answer to expect.
class Job {
 public:
  Job(const Context& context, const Problem& problem, const PlanOptions& options = {})
      : plan_(context, problem, options),
        inputs_(check::make_inputs(problem)),
        workload_(context, plan_, inputs_) {}

  const Plan& plan() const { return plan_; }
  const Arguments& arguments() const { return workload_.arguments(); }
  const std::vector<Array>& arrays() const { return workload_.arrays(); }
  void run() const { workload_.run(); }
  bool is_right() const { return check::Judge(plan_.problem(), inputs_)(workload_.outputs()).passed(); }
  // Outputs start as NaN.
  bool is_untouched() const {
    return std::ranges::all_of(workload_.outputs().back().data,
                               [](double value) { return std::isnan(value); });
  }

 private:
  Plan plan_;
  reference::Evaluation inputs_;
  check::Workload workload_;
};

bool works(const Context& context) {
  const Job job(context, parse_problem(with_workspace), {.algorithm = "im2col"});
  job.run();
  return job.is_right();
}

class OwnStream {
 public:
  OwnStream() { expect(cudaStreamCreateWithFlags(&handle_, cudaStreamNonBlocking)); }
  ~OwnStream() { expect(cudaStreamDestroy(handle_)); }
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;

  cudaStream_t handle() const { return handle_; }
  Context context() const { return Context({.device = Device::cuda, .stream = handle_}); }

 private:
  cudaStream_t handle_ = nullptr;
};

// Holds up a stream while it lives. Whoever waits for the stream meanwhile fails the test.
class Roadblock {
 public:
  explicit Roadblock(cudaStream_t stream) : stream_(stream) {
    expect(cudaLaunchHostFunc(stream, hold, this));
  }
  ~Roadblock() {
    lifted_.set_value();
    expect(cudaStreamSynchronize(stream_));
    EXPECT_FALSE(gave_up_) << "something waited for the stream";
  }
  Roadblock(const Roadblock&) = delete;
  Roadblock& operator=(const Roadblock&) = delete;

 private:
  static void hold(void* argument) {
    auto& self = *static_cast<Roadblock*>(argument);
    self.gave_up_ = self.is_lifted_.wait_for(std::chrono::seconds(10)) == std::future_status::timeout;
  }

  cudaStream_t stream_;
  std::promise<void> lifted_;
  std::future<void> is_lifted_ = lifted_.get_future();
  std::atomic<bool> gave_up_ = false;
};

// Takes all the GPU's free memory while it lives.
class Hog {
 public:
  Hog() {
    for (size_t bytes = size_t{1} << 40; bytes >= 4096; bytes /= 2) {
      for (void* block = nullptr; cudaMalloc(&block, bytes) == cudaSuccess;) blocks_.push_back(block);
    }
  }
  ~Hog() {
    for (void* block : blocks_) expect(cudaFree(block));
  }
  Hog(const Hog&) = delete;
  Hog& operator=(const Hog&) = delete;

 private:
  std::vector<void*> blocks_;
};

TEST(CudaArray, StartsAsZerosAndCopiesEveryWay) {
  const Context context(Device::cuda);
  on_gpu(context, {7, 7, 7});  // leaves dirt where the next one is likely to lie
  const Array second(context, {3});
  EXPECT_EQ(second.device(), Device::cuda);
  EXPECT_TRUE(holds(on_host(context, second), {0, 0, 0}));
  copy(context, on_gpu(context, {1, 2, 3}), second);  // the source is freed while the copy is pending
  EXPECT_TRUE(holds(on_host(context, second), {1, 2, 3}));
  EXPECT_TRUE(on_host(context, on_gpu(context, {})).empty());
}

TEST(CudaArray, ACopyFromTheHostIsDoneWithItsSource) {
  const Context context(Device::cuda);
  std::vector<float> source{1, 2, 3};
  const Array array = on_gpu(context, source);
  source.assign(3, 0);
  EXPECT_TRUE(holds(on_host(context, array), {1, 2, 3}));
}

TEST(CudaArray, OutlivesItsContextAndStreamAndServesOthers) {
  Array zeros, filled;
  {
    const OwnStream stream;
    zeros = Array(stream.context(), {2});
    filled = on_gpu(stream.context(), {4, 5});
  }
  EXPECT_TRUE(holds(on_host(Context(Device::cuda), zeros), {0, 0}));
  EXPECT_TRUE(holds(on_host(Context(Device::cuda), filled), {4, 5}));
}

TEST(CudaArray, ItsZerosDoNotOvertakeAnotherStream) {
  const OwnStream stream;
  const Context own = stream.context(), other(Device::cuda);
  const Array array(own, {2});
  copy(other, std::vector<float>{4, 5}, array);
  EXPECT_TRUE(holds(on_host(own, array), {4, 5}));
}

TEST(CudaStream, TakesTheCallersOwnMemory) {
  const OwnStream stream;
  std::vector<float> values{-1, 2, -3, 4};
  void* memory = nullptr;
  expect(cudaMalloc(&memory, sizeof(float) * 4));
  const Tensor tensor(static_cast<float*>(memory), {4}, Layout::nchw, Device::cuda);
  const auto plan = plan_forward(stream.context(), Activation{.x = {4}});

  expect(cudaMemcpyAsync(memory, values.data(), sizeof(float) * 4, cudaMemcpyDefault, stream.handle()));
  plan.run({.x = tensor, .y = tensor});
  expect(cudaMemcpyAsync(values.data(), memory, sizeof(float) * 4, cudaMemcpyDefault, stream.handle()));
  expect(cudaStreamSynchronize(stream.handle()));
  EXPECT_TRUE(holds(values, {0, 2, 0, 4}));
  expect(cudaFree(memory));
}

using CudaCall = testing::TestWithParam<Kind>;
ANYDNN_TEST_ALL_KINDS(CudaCall);

// Work on any other stream would run while this one is held up, and so before its input arrives.
TEST_P(CudaCall, ReturnsAtOnceAndKeepsItsPlaceOnTheStream) {
  const OwnStream stream;
  const Context context = stream.context(), bystander(Device::cuda);
  const Problem problem = GetParam().large_problems().front();
  const Plan usual(context, problem);
  for (const Candidate& candidate : usual.candidates()) {
    const Job job(context, problem, {.algorithm = candidate.name}),
        twin(context, problem, {.algorithm = candidate.name});
    // A first run may wait, to load kernels or to allocate. On zeros, it leaves no right answer behind.
    const Array& input = twin.arrays()[0];
    copy(context, std::vector<float>(static_cast<size_t>(input.dims().elements())), input);
    job.plan().run(twin.arguments());
    const Array original(context, input.dims(), job.plan().operands()[0].layout);
    copy(context, job.arrays()[0], original);
    copy(context, input, job.arrays()[0]);
    context.synchronize();
    {
      const Roadblock roadblock(stream.handle());
      copy(context, original, job.arrays()[0]);
      job.run();
      bystander.synchronize();
    }
    EXPECT_TRUE(job.is_right()) << candidate.name;
  }
}

TEST(CudaStream, StatisticsWaitForTheCall) {
  const OwnStream stream;
  const Context context({.device = Device::cuda, .stream = stream.handle(), .statistics = true});
  const Job job(context, parse_problem(with_workspace));
  job.run();
  EXPECT_EQ(cudaStreamQuery(stream.handle()), cudaSuccess);
  EXPECT_EQ(context.statistics().at(0).calls, 1);
}

TEST(CudaStream, PreparedWeightsServeAnotherStream) {
  const OwnStream stream;
  const Context own = stream.context(), other(Device::cuda);
  const Conv conv{.x = {1, 1, 3}, .w = {1, 1, 2}};
  const Array x = on_gpu(own, {1, 2, 3}), w = on_gpu(own, {10, 1}), y(own, {2});
  const auto preparer = plan_inference(own, conv);
  const PreparedWeights prepared = preparer.prepare(w);
  run_inference(other, conv, {.x = x, .w = prepared, .y = y});
  EXPECT_TRUE(holds(on_host(other, y), {12, 23}));

  std::vector<float> host_x(3), host_y(2);
  EXPECT_TRUE(is_refused([&] { run_inference(Context(), conv, {.x = host_x, .w = prepared, .y = host_y}); },
                         {"prepared as 'cuda"}));
}

TEST(CudaStream, ThreadsShareItsScratchAndWorkspace) {
  const Context context(Device::cuda);
  std::vector<std::jthread> threads;
  for (const char* text : {"conv x=4x8x20x20 w=8x8x3x3 pass=backward_filter",
                           "conv x=4x7x21x20 w=9x7x3x3 pass=backward_filter"}) {
    for (const char* algorithm : {"implicit_gemm", "im2col"}) {
      threads.emplace_back([=] {
        const Job job(context, parse_problem(text), {.algorithm = algorithm});
        for (int round = 0; round < 5; ++round) {
          for (int call = 0; call < 20; ++call) job.run();
          EXPECT_TRUE(job.is_right()) << algorithm;
        }
      });
    }
  }
}

TEST(CudaRefusal, HostMemoryIsNamedAndNothingIsWritten) {
  const Context context(Device::cuda);
  const Job job(context, parse_problem(with_workspace), {.algorithm = "im2col"});
  std::vector<float> host(size_t{1} << 22);
  for (size_t i = 0; i < job.plan().operands().size(); ++i) {
    const Operand& operand = job.plan().operands()[i];
    if (operand.dims.empty()) continue;
    const auto running_with = [&](Device claimed) {
      return [&, claimed] {
        Arguments arguments = job.arguments();
        arguments.tensors[i] = {host.data(), operand.dims, operand.layout, claimed};
        job.plan().run(arguments);
      };
    };
    const std::string name = "conv forward: " + std::string(operand.name);
    EXPECT_TRUE(is_refused(running_with(Device::cpu), {name + " is on cpu, but the plan is for cuda."}));
    EXPECT_TRUE(is_refused(running_with(Device::cuda), {name + " points to host memory"}));
  }
  EXPECT_TRUE(is_refused([&] { job.plan().run(job.arguments(), std::as_writable_bytes(std::span(host))); },
                         {"the workspace points to host memory"}));

  const Tensor disguised(host.data(), {4}, Layout::nchw, Device::cuda);
  const Array array(context, {4});
  EXPECT_TRUE(
      is_refused([&] { copy(context, array, disguised); }, {"copy: the destination points to host memory"}));
  EXPECT_TRUE(is_refused(
      [&] {
        plan_inference(context, Conv{.x = {1, 1, 4}, .w = {1, 1, 4}}).prepare(disguised);
      },
      {"w points to host memory"}));
  EXPECT_TRUE(job.is_untouched());
  EXPECT_TRUE(works(context));
}

TEST(CudaRefusal, TheCpuTakesNoGpuMemory) {
  const Array array(Context(Device::cuda), {4});
  std::vector<float> host(4);
  EXPECT_TRUE(is_refused([&] { copy(Context(), array, host); },
                         {"the source is on cuda, but the context is for cpu"}));
  EXPECT_TRUE(is_refused([&] { run_forward(Context(), Activation{.x = {4}}, {.x = array, .y = host}); },
                         {"x is on cuda"}));
}

TEST(CudaRefusal, ExhaustedMemoryLeavesTheContextUsable) {
  const Context context(Device::cuda);
  const auto runs_out = [](const auto& action, std::string_view what) {
    return is_refused(action, {what}, ErrorCode::out_of_memory);
  };
  EXPECT_TRUE(runs_out([&] { Array(context, {1 << 20, 1 << 20}); }, "cuda: could not allocate 4"));

  const Job job(context, parse_problem(with_workspace), {.algorithm = "im2col"});
  const Array workspace(context, {static_cast<int64_t>(job.plan().workspace_size())});
  {
    const Hog hog;
    EXPECT_TRUE(runs_out([&] { job.run(); }, "could not allocate"));
    EXPECT_TRUE(runs_out(
        [&] {
          job.plan().run(job.arguments(),
                         std::span(workspace.data<std::byte>(), job.plan().workspace_size()));
        },
        "could not start cuBLAS"));
    EXPECT_TRUE(runs_out([] { Context{Device::cuda}; }, "could not allocate"));
  }
  EXPECT_TRUE(job.is_untouched());
  EXPECT_TRUE(works(context));
}

TEST(CudaRefusal, OptionsThatMakeNoSense) {
  const auto making = [](const ContextOptions& options) { return [=] { Context{options}; }; };
  EXPECT_TRUE(is_refused(making({.device = Device::cuda, .gpu = 4096}), {"gpu is 4096", "from 0 to"}));
  EXPECT_TRUE(is_refused(making({.device = Device::cuda, .gpu = -2}), {"gpu is -2"}));
  EXPECT_TRUE(
      is_refused(making({.device = Device::cuda, .stream = cudaStreamPerThread}), {"cudaStreamPerThread"}));
}

TEST(CudaRefusal, ProblemsBeyondItsLimits) {
  const auto planning = [](const char* text) {
    return [=] { Plan(Context(Device::cuda), parse_problem(text)); };
  };
  EXPECT_TRUE(
      is_refused(planning("norm x=2x3 dtype=f64"), {"needs f32 on cuda, got f64"}, ErrorCode::not_supported));
  for (const char* text :
       {"activation x=2147483648", "conv x=1x1x8 w=4x1x1 pad=300000000", "norm x=0x4x1073741824"}) {
    EXPECT_TRUE(is_refused(planning(text), {"under 2^31 elements"}, ErrorCode::not_supported)) << text;
  }
  EXPECT_NO_THROW(planning("activation x=2147483647")());
}

TEST(CudaGpus, AContextKeepsToItsOwnAndLeavesTheCurrentOne) {
  const Context first(Device::cuda);
  int count = 0, current = -1;
  expect(cudaGetDeviceCount(&count));
  if (count < 2) GTEST_SKIP() << "there is one GPU";
  const Context second({.device = Device::cuda, .gpu = 1});
  EXPECT_TRUE(works(second));
  expect(cudaGetDevice(&current));
  EXPECT_EQ(current, 0);

  const Array array(second, {4});
  EXPECT_TRUE(is_refused([&] { run_forward(first, Activation{.x = {4}}, {.x = array, .y = array}); },
                         {"x is on GPU 1, but the context is for GPU 0"}));

  expect(cudaSetDevice(1));
  EXPECT_NO_THROW(run_forward(Context(Device::cuda), Activation{.x = {4}}, {.x = array, .y = array}));
  expect(cudaSetDevice(0));

  const OwnStream of_the_first;
  EXPECT_TRUE(
      is_refused([&] { Context({.device = Device::cuda, .gpu = 1, .stream = of_the_first.handle()}); },
                 {"gpu is 1, but the stream belongs to GPU 0"}));

  // Going back to GPU 0 would make a context there.
  std::jthread([&] {
    EXPECT_TRUE(works(second));
    void *get_context = nullptr, *context = &count;
    expect(cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", &get_context, 13000, cudaEnableDefault));
    EXPECT_EQ(reinterpret_cast<int (*)(void**)>(get_context)(&context), 0);
    EXPECT_EQ(context, nullptr);
  });
}

TEST(CudaPlanner, Im2colShrinksItsSlicesToTheLimit) {
  for (const Pass pass : {Pass::forward, Pass::backward_data, Pass::backward_filter}) {
    const Problem problem{parse_problem("conv x=3x44x15x15 w=75x44x3x3 pad=1").operation, pass};
    size_t previous = no_workspace_limit;
    for (const size_t limit : {no_workspace_limit, size_t{400'000}, size_t{100'000}}) {
      const Job job(Context(Device::cuda), problem, {.workspace_limit = limit, .algorithm = "im2col"});
      EXPECT_LE(job.plan().workspace_size(), std::min(limit, previous - 1));
      previous = job.plan().workspace_size();
      job.run();
      EXPECT_TRUE(job.is_right()) << job.plan().explain();
    }
    EXPECT_EQ(Plan(Context(Device::cuda), problem, {.workspace_limit = 0}).algorithm(), "implicit_gemm");
  }
}

TEST(CudaPlanner, WorkspaceDoesNotGrowWithTheBatch) {
  for (const Pass pass : {Pass::forward, Pass::backward_data, Pass::backward_filter}) {
    const Conv conv{.x = {1024, 64, 112, 112}, .w = {64, 64, 3, 3}, .padding = {1}};
    const Plan plan(Context(Device::cuda), {conv, pass});
    for (const Candidate& candidate : plan.candidates()) {
      EXPECT_TRUE(!candidate.declined.empty() || candidate.workspace_size <= size_t{65} << 20)
          << plan.explain();
    }
  }
}

}  // namespace
}  // namespace anydnn::test
