#pragma once

#include <cstdint>
#include <string>

namespace anydnn::examples {

// One line on standard error that is rewritten as work goes on, and erased at the end.
// It shows only on a terminal, so that logs stay clean.
class ProgressBar {
 public:
  ProgressBar(std::string title, int64_t steps);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(int64_t steps_done, double loss);

 private:
  std::string title_;
  int64_t steps_;
  int64_t shown_percent_ = -1;
  bool on_terminal_;
};

}  // namespace anydnn::examples
