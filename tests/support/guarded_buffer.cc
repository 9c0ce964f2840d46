#include "support/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace anydnn::test {
namespace {

void protect(std::span<std::byte> pages, int access) {
  if (!pages.empty() && mprotect(pages.data(), pages.size(), access) != 0) {
    throw std::system_error(errno, std::generic_category(), "mprotect");
  }
}

}  // namespace

GuardedBuffer::GuardedBuffer(size_t size, Flush flush) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t usable = (size + page - 1) / page * page;
  const size_t guard = 256 * page;  // wide enough for a whole stray row
  const size_t mapped = guard + usable + guard;
  void* start = mmap(nullptr, mapped, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  mapping_ = {start, [mapped](void* memory) { munmap(memory, mapped); }};

  pages_ = {static_cast<std::byte*>(start) + guard, usable};
  protect(pages_, PROT_READ | PROT_WRITE);
  std::ranges::fill(pages_, dirt);
  bytes_ = flush == Flush::front ? pages_.first(size) : pages_.last(size);
}

bool GuardedBuffer::slack_is_untouched() const {
  const size_t size = pages_.size() - bytes_.size();
  const auto slack = bytes_.data() == pages_.data() ? pages_.last(size) : pages_.first(size);
  return std::ranges::all_of(slack, [](std::byte value) { return value == dirt; });
}

void GuardedBuffer::make_read_only() const { protect(pages_, PROT_READ); }

}  // namespace anydnn::test
