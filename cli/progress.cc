#include "progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include <fmt/core.h>

namespace anydnn::cli {
namespace {

constexpr double seconds_between_logs = 10;

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Progress::Progress(size_t total) : total_(total), on_terminal_(isatty(STDERR_FILENO) != 0) {}

void Progress::begin(std::string_view step) {
  const double now = elapsed_.seconds();
  const std::string line = fmt::format("[{}/{}, {:.0f} s] {}", ++begun_, total_, now, step);
  if (on_terminal_) {
    // A line that wrapped could not be erased.
    fmt::print(stderr, "\r{}\x1b[K", line.substr(0, terminal_columns() - 1));
    showing_ = true;
  } else if (now - last_logged_ >= seconds_between_logs) {
    fmt::print(stderr, "{}\n", line);
    last_logged_ = now;
  }
}

void Progress::clear() {
  if (showing_) static_cast<void>(std::fputs("\r\x1b[K", stderr));
  showing_ = false;
}

}  // namespace anydnn::cli
