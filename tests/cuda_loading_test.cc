// Asking for a GPU where the CUDA module cannot be had. These hold with or without a GPU.

#include "anydnn/anydnn.h"
#include "support/executors.h"
#include "support/refusal.h"
#include "support/surroundings.h"

namespace anydnn::test {
namespace {

testing::AssertionResult fails_to_load(const std::string& module, std::string_view reason) {
  const ScopedVariable variable("ANYDNN_CUDA_MODULE", module.c_str());
  return is_refused([] { Context{Device::cuda}; }, {"cuda: cannot load the back end", reason},
                    ErrorCode::not_supported);
}

TEST(CudaLoading, SaysWhatIsWrongWithTheModuleAndLeavesTheCpu) {
  const TemporaryFolder folder;
  EXPECT_TRUE(fails_to_load(folder.path() / "absent.so", "absent.so"));
  EXPECT_TRUE(fails_to_load(folder.write("text.so", "no library"), "text.so"));
  EXPECT_TRUE(fails_to_load("libm.so.6", "anydnn_cuda_backend"));
  EXPECT_EQ(Array(Context(), {4}).device(), Device::cpu);
}

TEST(CudaLoading, OptionsOfTheOtherDeviceAreRefused) {
  const auto making = [](const ContextOptions& options) { return [=] { Context{options}; }; };
  int not_a_stream = 0;
  EXPECT_TRUE(is_refused(making({.gpu = 0}), {"gpu is set, but the device is cpu"}));
  EXPECT_TRUE(
      is_refused(making({.stream = reinterpret_cast<CUstream_st*>(&not_a_stream)}), {"stream is set"}));
  EXPECT_TRUE(
      is_refused(making({.device = Device::cuda, .threads = 2}), {"threads is set, but the device is cuda"}));
  EXPECT_TRUE(is_refused(making({.device = Device::cuda, .simd = "portable"}), {"simd is set"}));
  EXPECT_TRUE(is_refused(making({.device = Device::cuda, .executor = std::make_shared<BackwardsExecutor>()}),
                         {"executor is set"}));
}

}  // namespace
}  // namespace anydnn::test
