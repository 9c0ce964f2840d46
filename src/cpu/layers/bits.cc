#include "cpu/layers/bits.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace anydnn::cpu {
namespace {

uint64_t load_pair(const uint32_t* words) {
  uint64_t pair = 0;
  std::memcpy(&pair, words, sizeof(pair));
  return pair;
}

// Calls visit(word, its first bit, how many, bits before them) for each word that some bits touch.
void for_each_word(int64_t first, int64_t count, const auto& visit) {
  int64_t word = first / 32, done = std::min(count, -first & 31);
  if (done > 0) visit(word++, first % 32, done, 0);
  for (; done + 32 <= count; done += 32) visit(word++, 0, 32, done);
  if (done < count) visit(word, 0, count - done, done);
}

uint64_t ones(int64_t count) { return (uint64_t{1} << count) - 1; }

}  // namespace

void Mask::read(int64_t first, int64_t count, uint32_t* buffer, int64_t place) const {
  if (are_whole_words(first, count, place)) {
    std::copy_n(words_ + first / 32, count / 32, buffer + place / 32);
    return;
  }
  uint32_t* to = buffer + place / 32;
  int64_t filled = place % 32;
  uint64_t pending = filled > 0 ? *to & ones(filled) : 0;
  for_each_word(first, count, [&](int64_t index, int64_t bit, int64_t size, int64_t) {
    pending |= (word(index) >> bit & ones(size)) << filled;
    if ((filled += size) < 32) return;
    *to++ = static_cast<uint32_t>(pending);
    pending >>= 32;
    filled -= 32;
  });
  *to = static_cast<uint32_t>(pending);
}

void Mask::write(int64_t first, int64_t count, const uint32_t* buffer, int64_t place) const {
  if (are_whole_words(first, count, place)) {
    std::copy_n(buffer + place / 32, count / 32, words_ + first / 32);
    return;
  }
  for_each_word(first, count, [&](int64_t index, int64_t bit, int64_t size, int64_t done) {
    const auto from = static_cast<uint64_t>(place + done);
    const uint64_t bits = load_pair(buffer + from / 32) >> from % 32;
    if (size == 32) {
      word(index) = static_cast<uint32_t>(bits);
      return;
    }
    const std::atomic_ref shared(word(index));
    const uint64_t flips = (shared.load(std::memory_order_relaxed) ^ bits << bit) & ones(size) << bit;
    shared.fetch_xor(static_cast<uint32_t>(flips), std::memory_order_relaxed);
  });
}

}  // namespace anydnn::cpu
