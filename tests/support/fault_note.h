#pragma once

#include <csignal>
#include <string>

namespace anydnn::test {

// While it lives, touching a guard page prints the text before the process dies. One thread at a time.
class FaultNote {
 public:
  explicit FaultNote(const std::string& text);
  ~FaultNote();
  FaultNote(const FaultNote&) = delete;
  FaultNote& operator=(const FaultNote&) = delete;

 private:
  static void on_fault(int signal);

  std::string line_;
  struct sigaction previous_ {};
};

}  // namespace anydnn::test
