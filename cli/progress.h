#pragma once

#include <cstddef>
#include <string_view>

#include "core/stopwatch.h"

namespace anydnn::cli {

// Says on stderr how far a run has come: on a terminal in one line that is rewritten, and elsewhere in a new
// line every ten seconds, so that short runs stay silent and logs stay small.
class Progress {
 public:
  explicit Progress(size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { clear(); }

  void begin(std::string_view step);
  // Makes way for other output.
  void clear();

 private:
  size_t total_;
  size_t begun_ = 0;
  bool on_terminal_;
  bool showing_ = false;
  Stopwatch elapsed_;
  double last_logged_ = 0;
};

}  // namespace anydnn::cli
