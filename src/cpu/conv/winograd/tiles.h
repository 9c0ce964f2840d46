// Cutting an output into tiles, and finding each tile's patch of pixels in an image of any layout.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "cpu/conv/geometry.h"
#include "cpu/conv/winograd/transforms.h"
#include "cpu/gemm/gemm.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu::winograd {

// Tiles are numbered in row-major order through the batch. Those on the lower and right edges overhang.
struct Tiling {
  struct Place {
    int64_t image;
    Range rows, columns;  // of the output, without the overhang
  };

  Tiling(const Geometry& geometry, int tile_size)
      : size(tile_size),
        height(geometry.axes[1]),
        width(geometry.axes[2]),
        down(ceil_div(height.output, size)),
        across(ceil_div(width.output, size)),
        count(geometry.batch * down * across) {}

  int64_t side() const { return size + taps - 1; }  // of an input patch, and of the grid of points
  int64_t points() const { return side() * side(); }

  int64_t left_in_row(int64_t tile) const { return across - tile % across; }

  Place place(int64_t tile) const {
    const int64_t row = tile / across;
    return {row / down, Range{0, height.output}.piece(row % down * size, size),
            Range{0, width.output}.piece(tile % across * size, size)};
  }

  int64_t size;
  Axis height, width;
  int64_t down, across, count;
};

enum class Covering { input, output };

// Where the patches lie in an image.
struct Cover {
  Cover(const Tiling& tiling, Covering covering)
      : side(covering == Covering::input ? tiling.side() : tiling.size),
        top(covering == Covering::input ? -tiling.height.padding : 0),
        left(covering == Covering::input ? -tiling.width.padding : 0),
        height(covering == Covering::input ? tiling.height.input : tiling.height.output),
        width(covering == Covering::input ? tiling.width.input : tiling.width.output) {}

  // What lies under some tiles of one row: a corner, and from there the rows and columns that are in the
  // image.
  struct Strip {
    int64_t image, top, left;
    Range rows, columns;
  };

  Strip strip(const Tiling& tiling, Range tiles) const {
    const Tiling::Place place = tiling.place(tiles.begin);
    const int64_t y = place.rows.begin + top, x = place.columns.begin + left;
    return {place.image, y, x, inside(y, side, height),
            inside(x, (tiles.size() - 1) * tiling.size + side, width)};
  }

  // The part of `length` places from `start` that lies within `size`, counted from `start`.
  static Range inside(int64_t start, int64_t length, int64_t size) {
    return {std::max<int64_t>(0, -start), std::min(length, size - start)};
  }

  int64_t side, top, left, height, width;
};

// The patches of an image: to read if T is const, and to write otherwise.
//
// With channels last, a patch points into the image itself. Other layouts go through a transposed copy of the
// strip under a few neighbouring tiles. Pixels past the image's edge read as zeros, and swallow what is
// written.
template <class T>
class Patches {
  using Value = std::remove_const_t<T>;

 public:
  Patches(const Gemm<Value>& gemm, const Tiling& tiling, const View<T>& image, Covering covering,
          Arena& scratch)
      : gemm_(gemm),
        tiling_(tiling),
        image_(image),
        cover_(tiling, covering),
        side_(cover_.side),
        outside_(scratch.take<Value>(most_channels)),
        strip_(image.channel_stride == 1 ? nullptr
                                         : scratch.take<Value>(side_ * strip_width * strip_channels)) {
    std::fill_n(outside_, most_channels, Value{0});
  }

  int64_t pixels() const { return side_ * side_; }

  // Calls visit(tile, patch, some_channels) until it has covered `channels` of each tile. The patch points at
  // the first of some_channels, a whole number of vectors after the first of all.
  // Pixels to write hold the image's old values only if `needs_values`.
  void for_each(Range tiles, Range channels, bool needs_values, const auto& visit) const {
    const int64_t channel_step = strip_ != nullptr ? strip_channels : most_channels;
    const int64_t most_tiles = strip_ != nullptr ? (strip_width - side_) / tiling_.size + 1 : tiling_.across;
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const Range run = tiles.piece(tile, std::min(most_tiles, tiling_.left_in_row(tile)));
      const Cover::Strip under = cover_.strip(tiling_, run);
      const Range rows = under.rows, columns = under.columns;
      for (int64_t channel = channels.begin; channel < channels.end; channel += channel_step) {
        const Range some = channels.piece(channel, channel_step);
        const auto row_of_image = [&](int64_t i) {
          return image_.row_from(under.image, {0, under.top + i, under.left + columns.begin}, channel);
        };
        const auto row_of_strip = [&](int64_t i) {
          return Matrix<Value>{strip_ + (i * strip_width + columns.begin) * strip_channels, strip_channels};
        };
        std::array<Matrix<T>, math::max_winograd_points> sources{};
        for (int64_t i = rows.begin; i < rows.end && !columns.empty(); ++i) {
          sources[static_cast<size_t>(i)] = strip_ != nullptr ? Matrix<T>(row_of_strip(i)) : row_of_image(i);
          if (strip_ != nullptr && needs_values)
            gemm_.copy(columns.size(), some.size(), row_of_image(i), row_of_strip(i));
        }
        for (int64_t t = run.begin; t < run.end; ++t) {
          visit(t, patch(sources, (t - run.begin) * tiling_.size - columns.begin, columns.size()).data(),
                some);
        }
        if constexpr (!std::is_const_v<T>) {
          for (int64_t i = rows.begin; i < rows.end && strip_ != nullptr; ++i) {
            gemm_.copy(columns.size(), some.size(), row_of_strip(i), row_of_image(i));
          }
        }
      }
      tile = run.end;
    }
  }

 private:
  static constexpr int64_t most_channels = 2048 / sizeof(T), strip_channels = 128 / sizeof(T),
                           strip_width = 65;

  // Each source is a row of `real_columns` pixels, or null. The patch starts at their pixel `first`.
  std::array<T*, max_points> patch(const std::array<Matrix<T>, math::max_winograd_points>& sources,
                                   int64_t first, int64_t real_columns) const {
    std::array<T*, max_points> pixels;
    const Range real = Cover::inside(first, side_, real_columns);
    for (int64_t i = 0; i < side_; ++i) {
      const Matrix<T>& source = sources[static_cast<size_t>(i)];
      T** const row = pixels.data() + i * side_;
      if (source.data == nullptr || real.size() < side_) std::fill_n(row, side_, outside_);
      if (source.data == nullptr) continue;
      for (int64_t j = real.begin; j < real.end; ++j) row[j] = source.data + (first + j) * source.row_stride;
    }
    return pixels;
  }

  const Gemm<Value>& gemm_;
  const Tiling& tiling_;
  View<T> image_;
  Cover cover_;
  int64_t side_;
  Value* outside_;
  Value* strip_;
};

}  // namespace anydnn::cpu::winograd
