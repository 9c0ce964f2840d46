// Cutting any correlation into the small stride-1 ones that Winograd's method takes.
//
// Along an axis, outputs dilation / g apart and taps stride / g apart, with g the two's common factor, meet
// the input on one regular grid, as if there were neither stride nor dilation. A tile is some such outputs,
// and a piece up to five such taps. The depth has pieces of one tap. A term is one piece of each axis; terms
// add up just as channels do, so the rest of the algorithm takes them for further channels.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "cpu/conv/view.h"
#include "cpu/conv/winograd/transforms.h"

namespace anydnn::cpu::winograd {

inline constexpr int64_t max_terms = 32;

// Indices that are evenly spaced.
struct Series {
  int64_t first, step, count;
};

struct AxisTiling {
  // A tile's outputs, without the overhang. They are numbers `index` and up of the `total` on their grid.
  struct Place : Series {
    int64_t index, total;
  };

  // The tile is the smallest that needs no more tiles than the largest allowed.
  AxisTiling(const Axis& along, int64_t largest_tile) : axis(along) {
    const int64_t common = std::gcd(axis.stride, axis.dilation);
    tap_step = std::min(axis.stride / common, axis.taps);
    const int64_t longest = ceil_div(axis.taps, tap_step);
    method.taps = even_block(longest, max_taps);
    pieces = axis.taps / (tap_step * method.taps) * tap_step +
             std::min(tap_step, axis.taps % (tap_step * method.taps));
    if (method.taps > 1) output_step = axis.dilation / common;
    const int64_t outputs = ceil_div(axis.output, output_step);
    if (method.taps > 1)
      method.tile =
          std::max<int64_t>(2, even_block(outputs, std::min(largest_tile, max_side + 1 - method.taps)));
    per_grid = ceil_div(outputs, method.tile);
    count = std::min(output_step, axis.output) * per_grid;
  }

  Place place(int64_t tile) const {
    if (output_step == 1)
      return {{tile * method.tile, 1, std::min(method.tile, axis.output - tile * method.tile)},
              tile * method.tile,
              axis.output};
    const int64_t grid = tile / per_grid, index = tile % per_grid * method.tile,
                  total = ceil_div(axis.output - grid, output_step);
    return {{grid + index * output_step, output_step, std::min(method.tile, total - index)}, index, total};
  }

  // It may have fewer taps than the method, whose others are then zeros.
  Series piece(int64_t index) const {
    if (pieces == 1) return {0, 1, axis.taps};
    const int64_t first = index % tap_step + index / tap_step * tap_step * method.taps;
    return {first, tap_step, std::min(method.taps, ceil_div(axis.taps - first, tap_step))};
  }

  int64_t input_step() const { return axis.stride * output_step; }

  Axis axis;
  Method method;
  int64_t output_step = 1, tap_step = 1;
  int64_t pieces = 1;
  int64_t per_grid = 0, count = 0;  // of tiles
};

// Tiles are numbered in row-major order through the batch and the depth. Those on the far edges overhang.
struct Tiling {
  struct Place {
    int64_t image, slice;
    AxisTiling::Place rows, columns;
  };
  struct Term {
    int64_t depth_tap;
    Series rows, columns;  // of taps
  };

  Tiling(const Geometry& geometry, int64_t largest_tile, int64_t lanes)
      : depth(geometry.axes[0]),
        height(geometry.axes[1], largest_tile),
        width(geometry.axes[2], largest_tile),
        count(geometry.batch * depth.output * height.count * width.count),
        terms(depth.taps * height.pieces * width.pieces),
        term_channels(geometry.in_channels),
        term_pitch(terms > 1 ? round_up(term_channels, lanes) : term_channels) {}

  int64_t points() const { return height.method.side() * width.method.side(); }
  int64_t outputs() const { return height.method.tile * width.method.tile; }
  int64_t taps() const { return height.method.taps * width.method.taps; }
  // Those of all terms, each term's padded to whole vectors.
  int64_t channels() const { return terms * term_pitch; }

  // The tiles from this one on that lie side by side.
  int64_t left_in_row(int64_t tile) const { return width.per_grid - tile % width.per_grid; }

  Place place(int64_t tile) const {
    const int64_t row = tile / width.count, slice = row / height.count;
    return {slice / depth.output, slice % depth.output, height.place(row % height.count),
            width.place(tile % width.count)};
  }

  Term term(int64_t index) const {
    if (terms == 1) return {0, height.piece(0), width.piece(0)};
    return {index / width.pieces / height.pieces, height.piece(index / width.pieces % height.pieces),
            width.piece(index % width.pieces)};
  }

  // Calls visit(term, its own channels, column) for each term's part of some channels(), which it counts from
  // 0.
  void for_each_term(Range some, const auto& visit) const {
    for (int64_t index = some.begin / term_pitch; index * term_pitch < some.end; ++index) {
      const int64_t start = index * term_pitch;
      const Range own{std::max<int64_t>(0, some.begin - start), std::min(term_channels, some.end - start)};
      visit(index, own, start + own.begin - some.begin);
    }
  }

  // The rows and columns of points at which some channels' filters are not all zero. The last point of an
  // axis is infinity, where a filter's value is its last tap.
  struct Points {
    int64_t rows, columns;
  };
  Points points_of(Range some) const {
    Points needed{height.method.side() - 1, width.method.side() - 1};
    for_each_term(some, [&](int64_t index, Range, int64_t) {
      const Term own = term(index);
      if (own.rows.count == height.method.taps) needed.rows = height.method.side();
      if (own.columns.count == width.method.taps) needed.columns = width.method.side();
    });
    return needed;
  }

  Axis depth;
  AxisTiling height, width;
  int64_t count, terms;
  int64_t term_channels, term_pitch;
};

}  // namespace anydnn::cpu::winograd
