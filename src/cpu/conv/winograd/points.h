// Transformed values as the GEMM core reads them: how they lie, how tiles get there, and their products.
#pragma once

#include <cstdint>

#include "cpu/conv/winograd/lookahead.h"
#include "cpu/conv/winograd/tiles.h"
#include "cpu/conv/winograd/transforms.h"
#include "cpu/gemm/gemm.h"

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

// Transforms some channels of some tiles into `to`, which holds the first of them in its first row and
// column. `magnitudes`, if given, is raised for each pixel of each patch.
template <class T>
void transform_tiles(const Transforms<T>& transforms, typename Transforms<T>::ToPoints to_points,
                     const Patches<const T>& patches, Range tiles, Range channels,
                     const PointBlocks<T>& blocks, T* to, T* magnitudes) {
  patches.for_each(tiles, channels, true, [&](int64_t tile, const T* const* patch, Range some) {
    const int64_t row = tile - tiles.begin;
    if (magnitudes != nullptr)
      transforms.measure(patch, patches.pixels(), some.size(), magnitudes + row * patches.pixels());
    for (int64_t done = 0; done < some.size();) {
      const int64_t column = some.begin + done - channels.begin;
      const Range piece = Range{0, some.size()}.piece(done, blocks.width - column % blocks.width);
      to_points(patch, piece,
                to + column / blocks.width * blocks.block_stride + row * blocks.width + column % blocks.width,
                blocks.point_stride);
      done = piece.end;
    }
  });
}

// Repeats the first point's product for every point of the blocks, each time fetching the factors of the
// next.
template <class T>
void multiply_points(const Gemm<T>& gemm, Product<T> product, const PointBlocks<T>& a,
                     const PointBlocks<T>& b, const PointBlocks<T>& c, Lookahead& lookahead) {
  constexpr int64_t element_bytes = sizeof(T);
  for (int64_t offset = 0; offset < c.block_stride; offset += c.point_stride) {
    product.upcoming = {
        {lookahead.next(),
         {product.b.data + b.point_stride, b.point_stride * element_bytes},
         {product.a_rows[0] + product.a_offset + a.point_stride, a.point_stride * element_bytes}}};
    gemm.multiply(product);
    product.a_offset += a.point_stride;
    product.b.data += b.point_stride;
    product.c_offset += c.point_stride;
  }
}

}  // namespace anydnn::cpu::winograd
