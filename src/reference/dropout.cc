#include "reference/dropout.h"

#include <algorithm>
#include <cmath>

#include "reference/places.h"

namespace anydnn::reference {
namespace {

uint32_t low(uint64_t value) { return static_cast<uint32_t>(value); }
uint32_t high(uint64_t value) { return static_cast<uint32_t>(value >> 32); }

// The 32 random numbers of a word. Bit i of each block's results is the next digit of number i.
std::array<uint32_t, 32> numbers_of(uint64_t word, const Scalars& scalars) {
  std::array<uint32_t, 32> numbers{};
  for (uint32_t block = 0; block < 8; ++block) {
    for (const uint32_t digits :
         random_block({low(word), high(word) + (block << 24), low(scalars.step), high(scalars.step)},
                      {low(scalars.seed), high(scalars.seed)})) {
      for (size_t i = 0; i < 32; ++i) numbers[i] = 2 * numbers[i] + (digits >> i & 1);
    }
  }
  return numbers;
}

void draw_mask(const Dropout& dropout, const Scalars& scalars, Values& mask) {
  for (int64_t word = 0; word < std::ssize(mask.data); ++word) {
    mask[word] = 0;
    int64_t bit = 32 * word;
    for (const uint32_t number : numbers_of(static_cast<uint64_t>(word), scalars)) {
      if (bit < dropout.x.elements() && number >= std::round(dropout.probability * 0x1p32)) set(mask, bit);
      ++bit;
    }
  }
}

}  // namespace

std::array<uint32_t, 4> random_block(std::array<uint32_t, 4> counter, std::array<uint32_t, 2> key) {
  for (int round = 0; round < 10; ++round) {
    const uint64_t a = counter[0] * 0xD2511F53ULL, b = counter[2] * 0xCD9E8D57ULL;
    counter = {high(b) ^ counter[1] ^ key[0], low(b), high(a) ^ counter[3] ^ key[1], low(a)};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return counter;
}

void evaluate(const Dropout& dropout, Pass pass, Evaluation& evaluation) {
  auto [input, output, mask] = evaluation.first<3>();
  if (pass == Pass::forward) draw_mask(dropout, evaluation.scalars, mask);
  for (int64_t i = 0; i < std::ssize(input.data); ++i) {
    const bool is_kept = is_set(mask, bit_of(i, dropout.x, dropout.layout));
    evaluation.blend(is_kept ? input[i] / (1 - dropout.probability) : 0, output[i]);
  }
}

}  // namespace anydnn::reference
