// Transformed values as the GEMM core reads them: how they lie, how tiles get there, and their products.
#pragma once

#include <cstdint>

#include "cpu/conv/winograd/patches.h"

namespace anydnn::cpu::winograd {

// For each block of `width` columns, for each point, a dense matrix.
template <class T>
struct PointBlocks {
  PointBlocks(int64_t points, int64_t rows, int64_t block_width)
      : width(block_width),
        point_stride(spread_stride<T>(rows * width)),
        block_stride(points * point_stride) {}

  int64_t size(int64_t columns) const { return ceil_div(columns, width) * block_stride; }

  int64_t width, point_stride, block_stride;
};

// Takes tiles of an image to points.
template <class T>
class TileTransform {
 public:
  TileTransform(const Gemm<T>& gemm, const Transforms<T>& transforms, const Tiling& tiling,
                const View<const T>& image, Covering covering, Arena& scratch)
      : transforms_(transforms),
        tiling_(tiling),
        is_input_(covering == Covering::input),
        patches_(gemm, tiling, image, covering, scratch) {}

  // `to` holds the first of the tiles in its first row, and the first of the channels in its first column.
  // An input's channels run through all terms. `magnitudes`, if given, is raised for each pixel of each
  // term's patch of each tile.
  void operator()(Range tiles, Range channels, const PointBlocks<T>& blocks, T* to, T* magnitudes) const {
    const ToPoints<T>& to_points = is_input_ ? transforms_.input : transforms_.output_gradient;
    const int64_t terms = is_input_ ? tiling_.terms : 1, pixels = patches_.pixels();
    const auto transform = [&](int64_t term, Range own, int64_t first_column) {
      patches_.for_each(
          tiles, tiling_.term(term), own, true, [&](int64_t tile, const T* const* patch, Range some) {
            const int64_t row = tile - tiles.begin;
            if (magnitudes != nullptr)
              transforms_.measure(patch, pixels, some.size(), magnitudes + (row * terms + term) * pixels);
            for (int64_t done = 0; done < some.size();) {
              const int64_t column = first_column + some.begin + done - own.begin;
              const Range piece = Range{0, some.size()}.piece(done, blocks.width - column % blocks.width);
              to_points(patch, piece,
                        to + column / blocks.width * blocks.block_stride + row * blocks.width +
                            column % blocks.width,
                        blocks.point_stride);
              done = piece.end;
            }
          });
    };
    is_input_ ? tiling_.for_each_term(channels, transform) : transform(0, channels, 0);
  }

 private:
  const Transforms<T>& transforms_;
  const Tiling& tiling_;
  bool is_input_;
  Patches<const T> patches_;
};

// Repeats the first point's product for the other points that some input channels need, each time fetching
// the factors of the next.
template <class T>
void multiply_points(const Gemm<T>& gemm, const Tiling& tiling, Range channels, Product<T> product,
                     const PointBlocks<T>& a, const PointBlocks<T>& b, const PointBlocks<T>& c) {
  constexpr int64_t size = sizeof(T);
  const auto [rows, columns] = tiling.points_of(channels);
  const int64_t side = tiling.width.method.side();
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const int64_t step = j + 1 < columns ? 1 : side - j;
      product.upcoming = {
          {{product.b.data + step * b.point_stride, b.point_stride * size},
           {product.a_rows[0] + product.a_offset + step * a.point_stride, a.point_stride * size}}};
      gemm.multiply(product);
      product.a_offset += step * a.point_stride;
      product.b.data += step * b.point_stride;
      product.c_offset += step * c.point_stride;
    }
  }
}

}  // namespace anydnn::cpu::winograd
