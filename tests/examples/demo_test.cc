// The demo: its files, its gradients, and a whole run on a small data set.

#include <algorithm>
#include <cmath>
#include <fstream>

#include <zlib.h>

#include "dataset.h"
#include "fashion_mnist.h"
#include "idx.h"
#include "layers.h"
#include "support/device.h"
#include "support/random.h"
#include "support/refusal.h"
#include "support/surroundings.h"

namespace anydnn::examples {
namespace {

using test::is_refused;

std::string idx_file(std::initializer_list<uint32_t> sizes, const std::string& elements) {
  std::string file{0, 0, 8, static_cast<char>(sizes.size())};
  for (const uint32_t size : sizes) {
    for (const int shift : {24, 16, 8, 0}) file += static_cast<char>(size >> shift);
  }
  return file + elements;
}

class Files : public testing::Test {
 protected:
  std::string gzipped(const std::string& contents) const {
    const std::filesystem::path path = folder_.path() / "scratch.gz";
    gzFile file = gzopen(path.c_str(), "wb");
    gzfwrite(contents.data(), 1, contents.size(), file);
    gzclose(file);
    std::ifstream stream(path, std::ios::binary);
    return {std::istreambuf_iterator<char>(stream), {}};
  }

  // Each image is as bright as its class, give or take some noise.
  void write_part(const std::string& part, uint32_t count) const {
    test::Random random(count);
    std::string pixels, labels;
    for (uint32_t sample = 0; sample < count; ++sample) {
      labels += static_cast<char>(random.pick({0, 4, 9}));
      for (int i = 0; i < 28 * 28; ++i)
        pixels += static_cast<char>(20 * labels.back() + random.between(0, 40));
    }
    folder_.write(part + "-images-idx3-ubyte.gz", gzipped(idx_file({count, 28, 28}, pixels)));
    folder_.write(part + "-labels-idx1-ubyte", idx_file({count}, labels));
  }

  const test::TemporaryFolder folder_;
};

TEST_F(Files, AreReadPlainOrGzipped) {
  const std::string elements = std::string(1'500'000, 'a') + std::string(1'500'000, 'b');
  const std::string plain = idx_file({2, 1'500'000}, elements);
  for (const std::string& contents : {plain, gzipped(plain)}) {
    const Idx idx = read_idx(folder_.write("data", contents), 2);
    EXPECT_EQ(idx.sizes, std::vector<int64_t>({2, 1'500'000}));
    EXPECT_TRUE(std::ranges::equal(idx.elements, elements));
  }
}

TEST_F(Files, AreRefusedWhenDamaged) {
  const std::string good = idx_file({1, 2, 2}, "abcd"), zipped = gzipped(good);
  std::string wrong_checksum = zipped;
  wrong_checksum[zipped.size() - 6] ^= 1;
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "ends inside its header"},
      {good.substr(0, 10), "ends inside its header"},
      {"<html>Not found</html>", "starts with 0x3c68746d"},
      {idx_file({4}, "abcd"), "rank 3 starts with 0x00000803"},
      {idx_file({1, 2, 2}, "abc"), "1x2x2 bytes, but only 3 follow"},
      {good + "e", "but more follow"},
      {idx_file({1024, 1024, 1024}, ""), "but only 0 follow"},
      {idx_file({0xffffffff, 0xffffffff, 0xffffffff}, ""), "the limit is 1 GiB"},
      {zipped.substr(0, zipped.size() - 3), "cut short"},
      {wrong_checksum, "damaged"},
  };
  for (const auto& [contents, reason] : cases) {
    const std::filesystem::path path = folder_.write("data", contents);
    EXPECT_TRUE(is_refused([&] { read_idx(path, 3); }, {path.string(), reason}));
  }
  EXPECT_TRUE(is_refused([&] { read_idx(folder_.path() / "absent", 3); }, {"absent: cannot open it"}));
  EXPECT_TRUE(is_refused([&] { read_idx(folder_.path(), 3); }, {"cannot read it"}));
}

TEST_F(Files, MustMakeUpADataset) {
  const auto refuses = [&](std::string_view reason) {
    return is_refused([&] { Dataset(folder_.path(), "train", 2); }, {reason});
  };
  EXPECT_TRUE(refuses("no train-images-idx3-ubyte or train-images-idx3-ubyte.gz"));
  write_part("train", 1);
  EXPECT_TRUE(refuses("holds 1 images, but needs at least 2"));
  write_part("train", 2);
  folder_.write("train-labels-idx1-ubyte", idx_file({3}, "\1\2\3"));
  EXPECT_TRUE(refuses("holds 3 labels for 2 images"));
  folder_.write("train-labels-idx1-ubyte", idx_file({2}, "\1\x0a"));
  EXPECT_TRUE(refuses("label 1 is 10, but must be from 0 to 9"));
  folder_.write("train-images-idx3-ubyte", idx_file({2, 1, 2}, "abcd"));
  EXPECT_TRUE(refuses("images are 1x2, but must be 28x28"));
}

constexpr std::string_view too_slow =
    "training takes minutes under the sanitizer, and the last test runs the same layers";

TEST_F(Files, TrainTheDemoWhichCountsEveryTestImage) {
  ANYDNN_SKIP_UNLESS_ON(Device::cpu);
  if (test::is_sanitized) GTEST_SKIP() << too_slow;
  write_part("train", 650);
  write_part("t10k", 70);  // a batch and a bit
  EXPECT_TRUE(
      is_refused([&] { train_fashion_mnist({.data = folder_.path(), .epochs = 0}); }, {"epochs is 0"}));

  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  EXPECT_EQ(train_fashion_mnist({.data = folder_.path(), .epochs = 4}), 0);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");  // no progress bar away from a terminal
  const std::string report = testing::internal::GetCapturedStdout();
  for (const char* phrase : {"workspace limit none", "workspace limit 0 B", "\ntraining time: ",
                             "70 of 70 right", "\ntest accuracy: 100.0%\n", "conv inference"}) {
    EXPECT_NE(report.find(phrase), std::string::npos) << phrase << " is not in\n" << report;
  }
}

// Two steps, so that the second loss depends on every gradient of the first.
TEST_F(Files, AGpuTrainsAsTheCpuDoes) {
  ANYDNN_SKIP_UNLESS_ON(Device::cuda);
  if (test::is_sanitized) GTEST_SKIP() << too_slow;
  write_part("train", 64);
  write_part("t10k", 20);
  const auto figure = [](const std::string& report, const std::string& name) {
    return std::stod(report.substr(report.find(name) + name.size()));
  };
  const auto train = [&](Device device) {
    testing::internal::CaptureStdout();
    EXPECT_EQ(train_fashion_mnist({.data = folder_.path(), .epochs = 2, .device = device}), 0);
    return testing::internal::GetCapturedStdout();
  };
  const std::string on_gpu = train(Device::cuda), on_cpu = train(Device::cpu);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "device cuda", on_gpu);
  EXPECT_NEAR(figure(on_gpu, "training loss:"), figure(on_cpu, "training loss:"), 0.0015);
  EXPECT_EQ(figure(on_gpu, "test accuracy:"), figure(on_cpu, "test accuracy:"));
}

// A residual network still learns if part of a gradient is lost, so training alone would not show it.
TEST(Layers, HaveTheGradientsOfTheLoss) {
  const Context context = test::tested_context();
  Network net(context, {4, 2, 4, 4});
  Signal& x = net.add<Convolution>("", net.input(), 3, 3);
  net.add<NormRelu>("", net.add<Convolution>("", x, 3, 3), &x);
  net.add<Pooling>("", net.output(), PoolKind::average, 4);
  net.add<Convolution>("", net.output(), 2, 1, Bias::with);
  CrossEntropy cross_entropy(context, net.output());

  test::Random random(1);
  std::vector<float> images(128);
  for (float& pixel : images) pixel = static_cast<float>(random.between(-100, 100)) / 50;
  copy(context, images, net.input().value);
  const auto loss = [&] {
    net.forward();
    return cross_entropy.backward({1, 0, 0, 1, 0, 1, 1, 0});
  };
  const double before = loss();
  net.backward();

  // x is linear in the images, so moving them moves the loss by about sum(change of x * dx).
  const auto fetch = [&](const Array& array) {
    std::vector<float> values(static_cast<size_t>(array.dims().elements()));
    copy(context, array, values);
    return values;
  };
  const std::vector<float> old_x = fetch(x.value), dx = fetch(x.gradient);
  for (float& pixel : images) pixel += static_cast<float>(random.between(-100, 100)) * 1e-4f;
  copy(context, images, net.input().value);
  const double change = loss() - before;
  const std::vector<float> new_x = fetch(x.value);
  double predicted = 0;
  for (size_t i = 0; i < dx.size(); ++i) predicted += (new_x[i] - old_x[i]) * dx[i];
  EXPECT_NEAR(change, predicted, 0.05 * std::abs(predicted));
}

}  // namespace
}  // namespace anydnn::examples
