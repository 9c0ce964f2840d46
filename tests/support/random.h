#pragma once

#include <cmath>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iterator>
#include <random>

namespace anydnn::test {

// The seed that random tests start from: ANYDNN_TEST_SEED, else 1.
uint64_t first_seed();

// Unlike the standard distributions, these give the same numbers with every compiler.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both bounds included.
  int64_t between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine_() % static_cast<uint64_t>(most - least + 1));
  }

  // From 1 to `most`, with each doubling about as likely as the next.
  int64_t size(int64_t most) {
    const double fraction = static_cast<double>(engine_() >> 12) * 0x1p-52;
    return static_cast<int64_t>(std::pow(static_cast<double>(most) + 0.999, fraction));
  }

  bool one_in(int64_t count) { return between(1, count) == 1; }

  template <class Range>
  auto pick(const Range& choices) {
    return std::begin(choices)[between(0, std::ssize(choices) - 1)];
  }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return pick<std::initializer_list<T>>(choices);
  }

 private:
  std::mt19937_64 engine_;
};

// Calls `round` with one seed after another, up to the first failure, whose message gives the seed.
// ANYDNN_TEST_ROUNDS overrules the number of rounds.
void for_each_seed(uint64_t rounds, const std::function<void(Random&)>& round);

}  // namespace anydnn::test
