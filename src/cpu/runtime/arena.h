#pragma once

#include <cstddef>
#include <cstdint>

#include "core/integers.h"
#include "cpu/runtime/machine.h"

namespace anydnn::cpu {

// Hands out consecutive, line-aligned pieces of a thread's scratch or a call's workspace.
// Pass it by value, and whatever the callee took is free again afterwards.
class Arena {
 public:
  Arena(std::byte* memory, int64_t bytes) : next_(memory), left_(bytes) {}

  // What take<T>(count) uses up.
  template <class T>
  static constexpr int64_t bytes_for(int64_t count) {
    return round_up(count * static_cast<int64_t>(sizeof(T)), cache_line_bytes);
  }

  // Dirty memory.
  template <class T>
  T* take(int64_t count) {
    const int64_t bytes = bytes_for<T>(count);
    if (bytes > left_) overrun(bytes);
    T* piece = reinterpret_cast<T*>(next_);
    next_ += bytes;
    left_ -= bytes;
    return piece;
  }

 private:
  [[noreturn]] void overrun(int64_t bytes) const;

  std::byte* next_;
  int64_t left_;
};

}  // namespace anydnn::cpu
