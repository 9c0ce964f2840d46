// Finding each tile's patch of pixels in an image of any layout and type.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>

#include "cpu/conv/winograd/tiling.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu::winograd {

enum class Covering { input, output };

// Has the products fetch the pixels under some tiles. Dilated tiles are too scattered for that.
template <class T>
void fetch_tiles(Fetcher& fetcher, const Tiling& tiling, Range tiles, const View<T>& image, Covering covering,
                 Range channels) {
  if (tiling.height.output_step * tiling.width.output_step > 1) return;
  const Geometry geometry{.axes = {tiling.depth, tiling.height.axis, tiling.width.axis}};
  while (!tiles.empty()) {
    const auto [n, slice, rows, columns] = tiling.place(tiles.begin);
    // Whole rows of tiles go together.
    const int64_t across = std::min(tiles.size(), tiling.left_in_row(tiles.begin));
    const int64_t down =
        across < tiling.width.count
            ? 1
            : std::min(tiles.size() / across, ceil_div(rows.total - rows.first, tiling.height.method.tile));
    tiles.begin += down * across;
    Box box{{n, n + 1},
            {{{slice, slice + 1},
              {rows.first, rows.first + down * tiling.height.method.tile},
              {columns.first, columns.first + across * tiling.width.method.tile}}},
            {0, 1},
            channels};
    for (size_t a = 0; a < 3 && covering == Covering::input; ++a) {
      box.ranges[a] = {geometry.axes[a].input_at(box.ranges[a].begin, 0),
                       geometry.axes[a].input_at(box.ranges[a].end - 1, geometry.axes[a].taps - 1) + 1};
    }
    fetch_box(fetcher,
              box.within(covering == Covering::input ? input_sizes(geometry) : output_sizes(geometry)),
              image);
  }
}

// The patches of an image: to read if T is const, and to write otherwise.
//
// Where the image has rows, a patch points into the image itself. Otherwise it points into a copy of the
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
        is_input_(covering == Covering::input),
        rows_(is_input_ ? tiling.height.method.side() : tiling.height.method.tile),
        columns_(is_input_ ? tiling.width.method.side() : tiling.width.method.tile),
        // Transposing likes long rows, and converting many channels.
        strip_channels_((image.channel_stride == 1 ? 256 : 128) / sizeof(T)),
        strip_width_(image.channel_stride == 1 ? 21 : 65),
        outside_(scratch.take<Value>(most_channels)),
        strip_(image.has_rows() ? nullptr : scratch.take<Value>(rows_ * strip_width_ * strip_channels_)) {
    std::fill_n(outside_, most_channels, Value{0});
  }

  int64_t pixels() const { return rows_ * columns_; }

  // Calls visit(tile, patch, some_channels) until it has covered `channels` of each tile. The patch points at
  // the first of some_channels, a whole number of vectors after the first of all.
  // Pixels to write hold the image's old values only if `needs_values`. Only an input's patches follow the
  // term.
  void for_each(Range tiles, const Tiling::Term& term, Range channels, bool needs_values,
                const auto& visit) const {
    const int64_t channel_step = strip_ != nullptr ? strip_channels_ : most_channels,
                  tile_width = tiling_.width.method.tile;
    const int64_t most_tiles =
        strip_ != nullptr ? (strip_width_ - columns_) / tile_width + 1 : tiling_.width.count;
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
      const Range run = tiles.piece(tile, std::min(most_tiles, tiling_.left_in_row(tile)));
      const Under under = under_tiles(run, term);
      const Range rows = under.rows, columns = under.columns;
      for (int64_t channel = channels.begin; channel < channels.end; channel += channel_step) {
        const Range some = channels.piece(channel, channel_step);
        const auto row_of_image = [&](int64_t i) {
          return image_.row_from(under.image,
                                 {under.first[0], under.first[1] + i * under.row_step,
                                  under.first[2] + columns.begin * under.column_step},
                                 channel, columns.size() > 1 ? under.column_step : 0);
        };
        const auto row_of_strip = [&](int64_t i) {
          return Matrix<Value>{strip_ + (i * strip_width_ + columns.begin) * strip_channels_,
                               strip_channels_};
        };
        std::array<Matrix<T>, max_side> sources{};
        for (int64_t i = rows.begin; i < rows.end; ++i) {
          sources[static_cast<size_t>(i)] =
              strip_ != nullptr ? Matrix<T>(row_of_strip(i)) : row_of_image(i).matrix();
          if (strip_ != nullptr && needs_values)
            gemm_.copy(columns.size(), some.size(), row_of_image(i), row_of_strip(i));
        }
        for (int64_t t = run.begin; t < run.end; ++t)
          visit(t, patch(sources, (t - run.begin) * tile_width - columns.begin, columns.size()).data(), some);
        if constexpr (!std::is_const_v<T>) {
          for (int64_t i = rows.begin; i < rows.end && strip_ != nullptr; ++i)
            gemm_.copy(columns.size(), some.size(), row_of_strip(i), row_of_image(i));
        }
      }
      tile = run.end;
    }
  }

 private:
  static constexpr int64_t most_channels = 2048 / sizeof(T);

  // The grid of pixels under some tiles of one row, and which of its rows and columns are in the image.
  struct Under {
    int64_t image;
    Point first;
    int64_t row_step, column_step;
    Range rows, columns;
  };

  Under under_tiles(Range tiles, const Tiling::Term& term) const {
    const auto [image, slice, rows, columns] = tiling_.place(tiles.begin);
    const Geometry geometry{.axes = {tiling_.depth, tiling_.height.axis, tiling_.width.axis}};
    const Point sizes = is_input_ ? input_sizes(geometry) : output_sizes(geometry);
    Under under{image, {slice, rows.first, columns.first}, rows.step, columns.step, {}, {}};
    if (is_input_) {
      under = {image,
               geometry.input_at(under.first, {term.depth_tap, term.rows.first, term.columns.first}),
               tiling_.height.input_step(),
               tiling_.width.input_step(),
               {},
               {}};
    }
    under.columns = steps_inside(under.first[2], under.column_step,
                                 (tiles.size() - 1) * tiling_.width.method.tile + columns_, sizes[2]);
    if (under.first[0] >= 0 && under.first[0] < sizes[0] && !under.columns.empty())
      under.rows = steps_inside(under.first[1], under.row_step, rows_, sizes[1]);
    return under;
  }

  // Each source is a row of `real_columns` pixels, or null. The patch starts at their pixel `first`.
  std::array<T*, max_points> patch(const std::array<Matrix<T>, max_side>& sources, int64_t first,
                                   int64_t real_columns) const {
    std::array<T*, max_points> pixels;
    const Range real = steps_inside(first, 1, columns_, real_columns);
    for (int64_t i = 0; i < rows_; ++i) {
      const Matrix<T>& source = sources[static_cast<size_t>(i)];
      T** const row = pixels.data() + i * columns_;
      if (source.data == nullptr || real.size() < columns_) std::fill_n(row, columns_, outside_);
      if (source.data == nullptr) continue;
      for (int64_t j = real.begin; j < real.end; ++j) row[j] = source.data + (first + j) * source.row_stride;
    }
    return pixels;
  }

  const Gemm<Value>& gemm_;
  const Tiling& tiling_;
  View<T> image_;
  bool is_input_;
  int64_t rows_, columns_;
  int64_t strip_channels_, strip_width_;
  Value* outside_;
  Value* strip_;
};

}  // namespace anydnn::cpu::winograd
