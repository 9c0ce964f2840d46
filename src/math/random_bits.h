// Random bits without state: Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011).
#pragma once

#include <array>
#include <cstdint>

namespace anydnn::math {

constexpr std::array<uint32_t, 4> philox(std::array<uint32_t, 4> counter, uint64_t key) {
  auto low_key = static_cast<uint32_t>(key), high_key = static_cast<uint32_t>(key >> 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; ++round, low_key += 0x9e3779b9, high_key += 0xbb67ae85) {
    const uint64_t first = uint64_t{0xd2511f53} * counter[0], second = uint64_t{0xcd9e8d57} * counter[2];
    counter = {static_cast<uint32_t>(second >> 32) ^ counter[1] ^ low_key, static_cast<uint32_t>(second),
               static_cast<uint32_t>(first >> 32) ^ counter[3] ^ high_key, static_cast<uint32_t>(first)};
  }
  return counter;
}

// Each element of a mask has a random number of 32 binary digits. This gives the digits from 4 * `quad` on,
// the highest first, for the 32 elements of one word.
constexpr std::array<uint32_t, 4> mask_digits(uint64_t seed, uint64_t step, uint64_t word, uint32_t quad) {
  return philox({static_cast<uint32_t>(word), static_cast<uint32_t>(word >> 32) | quad << 24,
                 static_cast<uint32_t>(step), static_cast<uint32_t>(step >> 32)},
                seed);
}

}  // namespace anydnn::math
