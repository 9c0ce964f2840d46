#pragma once

#include <filesystem>

#include <anydnn/anydnn.h>

namespace anydnn::examples {

struct DemoOptions {
  std::filesystem::path data = "/usr/share/datasets/fashion-mnist";  // where Debian's package puts it
  int epochs = 2;
  // As in ContextOptions.
  Device device = Device::cpu;
  int threads = 0;
};

// Trains a small residual network, and reports on standard output. Returns an exit status: 1 if training
// diverged, else 0. Throws an Error for bad options or data.
int train_fashion_mnist(const DemoOptions& options);

}  // namespace anydnn::examples
