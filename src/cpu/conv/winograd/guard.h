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
#include <span>

#include "cpu/conv/moderate.h"
#include "cpu/conv/winograd/tiling.h"

namespace anydnn::cpu::winograd {

// How far a patch's largest value may exceed that of any window in it.
inline constexpr int max_contrast = 1 << 10;
// Likewise for the filter gradient. It can be stricter, since it compares the extremes of a whole call.
inline constexpr int max_gradient_contrast = 1 << 5;

// From each tap's largest weight. An outlier among them would spoil the outputs for which it lies over zeros.
template <class T>
bool filter_is_safe(std::span<const T> taps) {
  const T largest = std::ranges::max(taps);
  return is_moderate<30>(largest) &&
         std::ranges::all_of(taps, [&](T own) { return own == 0 || largest <= max_contrast * own; });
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

// For the forward and backward-data passes, from the magnitudes of the tile's input patches, term by term.
template <class T>
bool tile_is_safe(const Tiling& tiling, int64_t tile, const T* magnitudes) {
  const int64_t points = tiling.points(), side = tiling.width.method.side();
  const T largest = largest_of(magnitudes, tiling.terms * points);
  if (!is_moderate<60>(largest)) return false;

  // One bit per pixel that is large enough, smeared into one per window that holds such a pixel.
  const T enough = largest / max_contrast;
  const Tiling::Place place = tiling.place(tile);
  uint64_t wanting = 0;
  for (int64_t i = 0; i < place.rows.count; ++i)
    wanting = wanting << side | ((uint64_t{1} << place.columns.count) - 1);
  for (int64_t index = 0; index < tiling.terms && wanting != 0; ++index, magnitudes += points) {
    uint64_t large = 0;
    for (int64_t i = points; i-- > 0;) large = 2 * large + (magnitudes[i] >= enough ? 1 : 0);
    const Tiling::Term term = tiling.term(index);
    for (int64_t j = 1; j < term.columns.count; ++j) large |= large >> 1;
    for (int64_t i = 1; i < term.rows.count; ++i) large |= large >> side;
    wanting &= ~large;
  }
  return wanting == 0;
}

// For the backward-filter pass, where each output sums over all tiles, so that a term has one verdict for
// all. The products that the transforms mix are compared with those that each tap's own sum holds.
template <class T>
class GradientGuard {
 public:
  void add_tile(const Tiling& tiling, const Tiling::Place& place, const Tiling::Term& term, const T* x,
                const T* dy) {
    const Method down = tiling.height.method, across = tiling.width.method;
    const T largest_x = largest_of(x, tiling.points()), largest_dy = largest_of(dy, tiling.outputs());
    largest_x_ = std::max(largest_x_, largest_x);
    largest_dy_ = std::max(largest_dy_, largest_dy);
    mixed_ = std::max(mixed_, largest_x * largest_dy);

    const auto x_core = [](const AxisTiling& along, const AxisTiling::Place& outputs, const Series& taps) {
      return steps_inside(outputs.index - (taps.count - 1), 1, along.method.side(),
                          outputs.total - (taps.count - 1));
    };
    const auto dy_core = [](const AxisTiling& along, const AxisTiling::Place& outputs, const Series& taps) {
      return steps_inside(along.axis.input_at(outputs.first, taps.first), along.input_step(),
                          along.method.tile, along.axis.input - (taps.count - 1) * along.input_step());
    };
    check_rim(x, down.side(), across.side(), x_core(tiling.height, place.rows, term.rows),
              x_core(tiling.width, place.columns, term.columns), largest_x, x_core_);
    check_rim(dy, down.tile, across.tile, dy_core(tiling.height, place.rows, term.rows),
              dy_core(tiling.width, place.columns, term.columns), largest_dy, dy_core_);

    taps_ = term.rows.count * term.columns.count;
    if (has_low_contrast()) return;  // as ordinary data soon have; looking further could only confirm it
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const T* const under = x + tap / term.columns.count * across.side() + tap % term.columns.count;
      T& own = own_[static_cast<size_t>(tap)];
      for (int64_t i = 0; i < down.tile; ++i) {
        for (int64_t j = 0; j < across.tile; ++j)
          own = std::max(own, under[i * across.side() + j] * dy[i * across.tile + j]);
      }
    }
    least_own_ = *std::min_element(own_.begin(), own_.begin() + taps_);
  }

  void merge(const GradientGuard& other) {
    largest_x_ = std::max(largest_x_, other.largest_x_);
    largest_dy_ = std::max(largest_dy_, other.largest_dy_);
    mixed_ = std::max(mixed_, other.mixed_);
    has_rim_outlier_ |= other.has_rim_outlier_;
    for (size_t tap = 0; tap < own_.size(); ++tap) own_[tap] = std::max(own_[tap], other.own_[tap]);
    taps_ = std::max(taps_, other.taps_);
    least_own_ = *std::min_element(own_.begin(), own_.begin() + taps_);
  }

  bool is_safe() const {
    return is_moderate<45>(largest_x_) && is_moderate<45>(largest_dy_) && has_low_contrast() &&
           !has_rim_outlier_;
  }

 private:
  // Every tap sees the core of an image, but only some see its rim. An outlier there is judged by the core
  // pixels beside it, or else by the last ones seen, since one elsewhere in the batch could hide it from the
  // whole.
  void check_rim(const T* patch, int64_t height, int64_t width, Range rows, Range columns, T largest,
                 T& core) {
    if (rows.size() == height && columns.size() == width) {
      core = largest;
    } else if (!rows.empty() && !columns.empty()) {
      core = 0;
      for (int64_t i = rows.begin; i < rows.end; ++i)
        core = std::max(core, largest_of(patch + i * width + columns.begin, columns.size()));
    }
    has_rim_outlier_ |= largest > max_contrast * core;
  }

  bool has_low_contrast() const { return mixed_ <= max_gradient_contrast * least_own_; }

  T largest_x_ = 0, largest_dy_ = 0, mixed_ = 0;
  T x_core_ = std::numeric_limits<T>::infinity(), dy_core_ = x_core_;
  bool has_rim_outlier_ = false;
  std::array<T, max_taps * max_taps> own_{};
  T least_own_ = 0;
  int64_t taps_ = 1;
};

}  // namespace anydnn::cpu::winograd
