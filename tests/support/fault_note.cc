#include "support/fault_note.h"

#include <unistd.h>

#include <atomic>

namespace anydnn::test {
namespace {

std::atomic<const FaultNote*> current = nullptr;

}  // namespace

FaultNote::FaultNote(const std::string& text) : line_("memory fault in " + text + "\n") {
  current = this;
  struct sigaction action {};
  action.sa_handler = on_fault;
  sigaction(SIGSEGV, &action, &previous_);
}

FaultNote::~FaultNote() {
  sigaction(SIGSEGV, &previous_, nullptr);
  current = nullptr;
}

// Returning repeats the access, which the previous handler, such as a sanitizer's, then reports.
void FaultNote::on_fault(int signal) {
  const FaultNote& note = *current;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, note.line_.data(), note.line_.size());
  sigaction(signal, &note.previous_, nullptr);
}

}  // namespace anydnn::test
