#include "progress_bar.h"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include <fmt/core.h>

namespace anydnn::examples {
namespace {

constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(std::string title, int64_t steps)
    : title_(std::move(title)), steps_(steps), on_terminal_(isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (on_terminal_) static_cast<void>(std::fputs(erase_line, stderr));
}

void ProgressBar::show(int64_t steps_done, double loss) {
  constexpr int64_t width = 40;
  const int64_t percent = 100 * steps_done / steps_;
  if (!on_terminal_ || std::exchange(shown_percent_, percent) == percent) return;
  const std::string filled(static_cast<size_t>(width * steps_done / steps_), '#');
  fmt::print(stderr, "{}{} [{:<{}}] {:3}%  loss {:.3f}", erase_line, title_, filled, width, percent, loss);
}

}  // namespace anydnn::examples
