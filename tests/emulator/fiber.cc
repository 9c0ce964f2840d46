#include "emulator/fiber.h"

#include <ucontext.h>

#include <cstdlib>

// The address sanitizer takes a jump for an exception, and would wipe what it knows of the stack.
#define UNSEEN_JUMPS [[gnu::noinline, gnu::no_sanitize_address]]

namespace anydnn::emulator {
namespace {

// The jump may not be in the function that marked the place.
UNSEEN_JUMPS void jump(void** place) { __builtin_longjmp(place, 1); }

}  // namespace

UNSEEN_JUMPS void Fiber::resume() {
  if (__builtin_setjmp(resumer_.data()) != 0) return;
  stack_ == nullptr ? start() : jump(own_.data());
}

UNSEEN_JUMPS void Fiber::yield() {
  if (__builtin_setjmp(own_.data()) == 0) jump(resumer_.data());
}

UNSEEN_JUMPS void Fiber::start() {
  stack_ = std::make_unique_for_overwrite<std::byte[]>(stack_bytes);
  ucontext_t context;
  if (getcontext(&context) != 0) std::abort();
  context.uc_stack = {.ss_sp = stack_.get(), .ss_flags = 0, .ss_size = stack_bytes};
  context.uc_link = nullptr;
  makecontext(&context, body_, 0);
  setcontext(&context);
  std::abort();
}

}  // namespace anydnn::emulator
