#pragma once

#include <algorithm>
#include <cstdint>

namespace anydnn {

// No tensor has more elements, nor reaches further, so that offsets in bytes stay far from overflow.
inline constexpr int64_t max_elements = int64_t{1} << 48;
// No stride, padding, dilation or window is larger, and no window spans more, so that products of two fit.
inline constexpr int64_t max_step = (int64_t{1} << 31) - 1;

// For a >= 0 and b > 0.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }
constexpr int64_t round_down(int64_t a, int64_t b) { return a / b * b; }

// The integers from `begin` up to, but not including, `end`.
struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  constexpr int64_t size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  bool operator==(const Range&) const = default;

  // Its next piece of at most `length`, starting at `from`.
  constexpr Range piece(int64_t from, int64_t length) const { return {from, std::min(end, from + length)}; }

  // Part `index` of `parts` that are as equal as they can be with cuts at multiples of `grain`.
  constexpr Range part(int64_t index, int64_t parts, int64_t grain = 1) const {
    const int64_t grains = ceil_div(size(), grain);
    const auto cut = [&](int64_t i) {
      return std::min(end, begin + grain * (grains / parts * i + std::min(i, grains % parts)));
    };
    return {cut(index), cut(index + 1)};
  }
};

// The shortest multiple of `grain` that covers `total` in as few blocks as a length of `most` would.
constexpr int64_t even_block(int64_t total, int64_t most, int64_t grain = 1) {
  const int64_t longest = std::max(grain, round_down(most, grain));
  const int64_t blocks = std::max<int64_t>(1, ceil_div(total, longest));
  return std::max(grain, round_up(ceil_div(total, blocks), grain));
}

}  // namespace anydnn
