#pragma once

#include <array>
#include <cstddef>
#include <memory>

namespace anydnn::emulator {

// A function with a stack of its own, which can stop halfway and be resumed. One runs at a time.
class Fiber {
 public:
  // `body` must never return.
  explicit Fiber(void (*body)()) : body_(body) {}

  // Runs the fiber until it yields.
  void resume();
  // From within the fiber.
  void yield();

 private:
  // Where a stack was left, for __builtin_longjmp. swapcontext makes a system call at each switch.
  using Place = std::array<void*, 5>;

  static constexpr size_t stack_bytes = size_t{128} << 10;

  void start();

  void (*body_)();
  std::unique_ptr<std::byte[]> stack_;
  Place own_{}, resumer_{};
};

}  // namespace anydnn::emulator
