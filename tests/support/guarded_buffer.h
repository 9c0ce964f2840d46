#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

namespace anydnn::test {

// Pages are larger than most buffers, so only one end of a buffer can touch its guard.
enum class Flush { front, back };

// Memory between two pages that fault on any access. Every byte starts as `dirt`.
class GuardedBuffer {
 public:
  static constexpr std::byte dirt{0xff};  // a NaN in every data type

  GuardedBuffer(size_t size, Flush flush);

  std::span<std::byte> bytes() const { return bytes_; }
  // All that lies between the guards.
  std::span<std::byte> pages() const { return pages_; }
  // Whether the rest of its pages, on the side that touches no guard, is as it started.
  bool slack_is_untouched() const;
  void make_read_only() const;

 private:
  std::unique_ptr<void, std::function<void(void*)>> mapping_;
  std::span<std::byte> pages_, bytes_;
};

}  // namespace anydnn::test
