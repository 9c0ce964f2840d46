// The locality guard: where a transform would let one value spoil outputs that the formula keeps it from.
//
// Winograd mixes a whole patch into each output, and relies on the strangers cancelling. They do so only to
// within their own rounding error, and NaN and infinity not at all. The guard looks at each pixel's largest
// magnitude over the channels, and sends what it does not trust to the direct method.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "cpu/conv/winograd/tiles.h"

namespace anydnn::cpu::winograd {

// How far a patch's largest value may exceed that of any window in it.
inline constexpr int max_contrast = 1 << 10;
// Likewise for the filter gradient. It can be stricter, since it compares the extremes of a whole call.
inline constexpr int max_gradient_contrast = 1 << 5;

// Whether a largest magnitude is 0, or from 2^-`small` to 2^40; in f64 the exponents are ten times those.
// If two factors' `small` add up to 90, the transforms neither overflow nor flush what a direct sum would
// keep.
template <int small, class T>
bool is_moderate(T largest) {
  constexpr auto power_of_two = [](int exponent) {
    T power = 1;
    for (int i = 0; i < exponent * (sizeof(T) == sizeof(float) ? 1 : 10); ++i) power *= 2;
    return power;
  };
  constexpr T least = 1 / power_of_two(small), most = power_of_two(40);
  return largest == 0 || (largest >= least && largest <= most);
}

template <class T>
bool filter_is_safe(T largest) {
  return is_moderate<30>(largest);
}

template <class T>
T largest_of(const T* magnitudes, int64_t count) {
  std::array<T, 4> most{};  // independent chains, for speed
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (size_t j = 0; j < 4; ++j) most[j] = std::max(most[j], (magnitudes + i)[j]);
  }
  for (; i < count; ++i) most[0] = std::max(most[0], magnitudes[i]);
  return std::ranges::max(most);
}

// For the forward and backward-data passes, from the magnitudes of the tile's input patch.
template <class T>
bool tile_is_safe(const Tiling& tiling, int64_t tile, const T* magnitudes) {
  const T largest = largest_of(magnitudes, tiling.points());
  if (!is_moderate<60>(largest)) return false;

  // One bit per pixel that is large enough, smeared into one per window that holds such a pixel.
  const T enough = largest / max_contrast;
  const int64_t side = tiling.side();
  uint64_t large = 0;
  for (int64_t i = tiling.points(); i-- > 0;) large = 2 * large + (magnitudes[i] >= enough ? 1 : 0);
  large |= large >> 1 | large >> 2;
  large |= large >> side | large >> 2 * side;

  const Tiling::Place place = tiling.place(tile);
  const uint64_t row = (uint64_t{1} << place.columns.size()) - 1;
  for (int64_t i = 0; i < place.rows.size(); ++i, large >>= side) {
    if ((large & row) != row) return false;
  }
  return true;
}

// For the backward-filter pass, where each output sums over all tiles, so that there is one verdict for all.
// The products that the transforms mix are compared with those that each tap's own sum holds.
template <class T>
class GradientGuard {
 public:
  void add_tile(const Tiling& tiling, int64_t tile, const T* x, const T* dy) {
    const int64_t size = tiling.size, side = tiling.side();
    const T largest_x = largest_of(x, side * side), largest_dy = largest_of(dy, size * size);
    largest_x_ = std::max(largest_x_, largest_x);
    largest_dy_ = std::max(largest_dy_, largest_dy);
    mixed_ = std::max(mixed_, largest_x * largest_dy);

    const Tiling::Place place = tiling.place(tile);
    const auto x_core = [&](const Axis& axis, Range outputs) {
      return Cover::inside(outputs.begin - (taps - 1), side, axis.output - (taps - 1));
    };
    const auto dy_core = [&](const Axis& axis, Range outputs) {
      return Cover::inside(outputs.begin - axis.padding, size, axis.input - (taps - 1));
    };
    check_rim(x, side, x_core(tiling.height, place.rows), x_core(tiling.width, place.columns), largest_x,
              x_core_);
    check_rim(dy, size, dy_core(tiling.height, place.rows), dy_core(tiling.width, place.columns), largest_dy,
              dy_core_);

    if (has_low_contrast()) return;  // as ordinary data soon have; looking further could only confirm it
    for (int64_t tap = 0; tap < taps * taps; ++tap) {
      const T* const under = x + tap / taps * side + tap % taps;
      T& own = own_[static_cast<size_t>(tap)];
      for (int64_t i = 0; i < size; ++i) {
        for (int64_t j = 0; j < size; ++j) own = std::max(own, under[i * side + j] * dy[i * size + j]);
      }
    }
  }

  void merge(const GradientGuard& other) {
    largest_x_ = std::max(largest_x_, other.largest_x_);
    largest_dy_ = std::max(largest_dy_, other.largest_dy_);
    mixed_ = std::max(mixed_, other.mixed_);
    has_rim_outlier_ |= other.has_rim_outlier_;
    for (size_t tap = 0; tap < own_.size(); ++tap) own_[tap] = std::max(own_[tap], other.own_[tap]);
  }

  bool is_safe() const {
    return is_moderate<45>(largest_x_) && is_moderate<45>(largest_dy_) && has_low_contrast() &&
           !has_rim_outlier_;
  }

 private:
  // Every tap sees the core of an image, but only some see its rim. An outlier there is judged by the core
  // pixels beside it, or else by the last ones seen, since one elsewhere in the batch could hide it from the
  // whole.
  void check_rim(const T* patch, int64_t side, Range rows, Range columns, T largest, T& core) {
    if (rows.size() == side && columns.size() == side) {
      core = largest;
    } else if (!rows.empty() && !columns.empty()) {
      core = 0;
      for (int64_t i = rows.begin; i < rows.end; ++i)
        core = std::max(core, largest_of(patch + i * side + columns.begin, columns.size()));
    }
    has_rim_outlier_ |= largest > max_contrast * core;
  }

  bool has_low_contrast() const { return mixed_ <= max_gradient_contrast * std::ranges::min(own_); }

  T largest_x_ = 0, largest_dy_ = 0, mixed_ = 0;
  T x_core_ = std::numeric_limits<T>::infinity(), dy_core_ = x_core_;
  bool has_rim_outlier_ = false;
  std::array<T, taps * taps> own_{};
};

}  // namespace anydnn::cpu::winograd
