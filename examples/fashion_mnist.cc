// Trains a small residual network on Fashion-MNIST, through anydnn's public API alone.
// The layers are in layers.cc, and what holds them together is in network.cc.

#include "fashion_mnist.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <numeric>
#include <random>
#include <span>

#include <fmt/core.h>

#include <anydnn/anydnn.h>

#include "dataset.h"
#include "layers.h"
#include "network.h"
#include "progress_bar.h"

namespace anydnn::examples {
namespace {

constexpr int64_t batch = 64;
constexpr double peak_rate = 0.1, momentum = 0.9, weight_decay = 5e-4;

// The model

Signal& conv_norm_relu(Network& net, const std::string& label, Signal& x, int64_t filters,
                       Signal* shortcut = nullptr) {
  return net.add<NormRelu>(label, net.add<Convolution>(label, x, filters, 3), shortcut);
}

Signal& residual_block(Network& net, const std::string& label, Signal& x) {
  const int64_t channels = x.dims()[1];
  return conv_norm_relu(net, label, conv_norm_relu(net, label, x, channels), channels, &x);
}

void build_model(Network& net) {
  conv_norm_relu(net, "stem", net.input(), 32);                  // 32 @ 28x28
  net.add<Pooling>("stem", net.output(), PoolKind::max, 2);      // 32 @ 14x14
  conv_norm_relu(net, "widen", net.output(), 64);                // 64 @ 14x14
  residual_block(net, "block 1", net.output());                  // 64 @ 14x14
  net.add<Pooling>("block 1", net.output(), PoolKind::max, 2);   // 64 @ 7x7
  residual_block(net, "block 2", net.output());                  // 64 @ 7x7
  net.add<Pooling>("head", net.output(), PoolKind::average, 7);  // 64 @ 1x1
  net.add<Convolution>("head", net.output(), Dataset::classes, 1, Bias::with);
}

// Training

// One cycle: up to the peak over the first quarter of training, then down to nothing.
double learning_rate(double progress) {
  constexpr double warm_up = 0.25;
  return peak_rate * std::min(progress / warm_up, (1 - progress) / (1 - warm_up));
}

std::vector<int64_t> all_samples(const Dataset& data) {
  std::vector<int64_t> samples(static_cast<size_t>(data.size()));
  std::iota(samples.begin(), samples.end(), 0);
  return samples;
}

// Returns the last epoch's mean loss.
double train(Network& net, const Dataset& data, int epochs) {
  CrossEntropy cross_entropy(net.context(), net.output());
  std::vector<int64_t> order = all_samples(data);
  std::mt19937 random(1);
  const int64_t steps = data.size() / batch;  // the few images left over differ from epoch to epoch

  double mean_loss = 0;
  for (int epoch = 0; epoch < epochs; ++epoch) {
    std::shuffle(order.begin(), order.end(), random);
    ProgressBar bar(fmt::format("epoch {} of {}", epoch + 1, epochs), steps);
    for (int64_t step = 0; step < steps; ++step) {
      const std::span samples(order.begin() + step * batch, batch);
      const auto done = static_cast<double>(step + 1);

      copy(net.context(), data.images(samples, batch), net.input().value);
      net.forward();
      const double loss = cross_entropy.backward(data.one_hot_labels(samples));
      net.backward();
      net.update(learning_rate((epoch + (done - 0.5) / static_cast<double>(steps)) / epochs), momentum,
                 weight_decay);

      mean_loss += (loss - mean_loss) / done;
      bar.show(step + 1, mean_loss);
    }
  }
  return mean_loss;
}

// Testing

int64_t count_correct(Network& net, const Dataset& data) {
  net.freeze();
  const std::vector<int64_t> order = all_samples(data);
  std::vector<float> logits(batch * Dataset::classes);
  int64_t correct = 0;
  for (int64_t first = 0; first < data.size(); first += batch) {
    const std::span samples(order.begin() + first, order.begin() + std::min(first + batch, data.size()));
    copy(net.context(), data.images(samples, batch), net.input().value);
    net.infer();
    copy(net.context(), net.output().value, logits);

    auto row = logits.begin();
    for (const int64_t sample : samples) {
      if (std::max_element(row, row + Dataset::classes) - row == data.label(sample)) ++correct;
      row += Dataset::classes;
    }
  }
  return correct;
}

// The fastest algorithm may need memory to work in; under a limit, the planner takes the best that fits.
void show_planner(Device device) {
  const Context context(device);
  const Conv conv{.x = {batch, 64, 14, 14}, .w = {64, 64, 3, 3}, .padding = {1}, .layout = layout};
  fmt::print("The planner's choice (*) for a layer of block 1, under two workspace limits:\n\n");
  for (const size_t limit : {no_workspace_limit, size_t{0}}) {
    fmt::print("{}\n", plan_backward_filter(context, conv, {.workspace_limit = limit}).explain());
  }
}

}  // namespace

int train_fashion_mnist(const DemoOptions& options) {
  if (options.epochs < 1) {
    throw Error(ErrorCode::bad_argument,
                fmt::format("epochs is {}, but must be at least 1.", options.epochs));
  }
  const Context context({.device = options.device, .threads = options.threads, .statistics = true});
  const Dataset training_set(options.data, "train", batch), test_set(options.data, "t10k");
  show_planner(options.device);

  Network net(context, {batch, 1, Dataset::side, Dataset::side});
  build_model(net);
  fmt::print("training: {} images, epochs {}, {}\n", training_set.size(), options.epochs,
             options.device == Device::cpu ? fmt::format("threads {}", context.threads())
                                           : fmt::format("device {}", to_string(options.device)));
  static_cast<void>(std::fflush(stdout));

  const auto start = std::chrono::steady_clock::now();
  const double loss = train(net, training_set, options.epochs);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  fmt::print("training loss: {:.3f}\ntraining time: {:.1f} s\n", loss, elapsed.count());

  const int64_t correct = count_correct(net, test_set);
  fmt::print("test images: {} of {} right\ntest accuracy: {:.1f}%\n\n{}", correct, test_set.size(),
             100 * static_cast<double>(correct) / static_cast<double>(test_set.size()),
             to_string(context.statistics()));
  return std::isfinite(loss) ? 0 : 1;
}

}  // namespace anydnn::examples
