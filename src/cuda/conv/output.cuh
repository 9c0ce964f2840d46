// The last step of a product: from sums to the output tensor.
#pragma once

#include "cuda/conv/product.h"
#include "cuda/runtime/kernel.cuh"

namespace anydnn::cuda {

// One output's sum over the terms that exist, for when a zero in the padding may have met an infinity.
__device__ inline float sum_without_padding(const Product& product, Index group, Index row, Index column) {
  const Factor &left = product.left, &right = product.right;
  const Place left_line = left.line(group, row), right_line = right.line(group, column);
  const auto depth = static_cast<Index>(product.extents.depth);
  double sum = 0;
  for (Index k = 0; k < depth && !std::isnan(sum); ++k) {
    const Place left_step = left.step(k, depth), right_step = right.step(k, depth);
    if (left.holds(left_line, left_step) && right.holds(right_line, right_step)) {
      sum += *left.address(left_line, left_step) * *right.address(right_line, right_step);
    }
  }
  return static_cast<float>(sum);
}

__device__ inline void write_output(const Product& product, Index group, Index row, Index column, float sum) {
  if (product.padding_is_absent && std::isnan(sum)) sum = sum_without_padding(product, group, row, column);
  const Destination& output = product.output;
  float& element = output.data[group * output.group_stride + output.rows(row)[0] + output.columns(column)[0]];
  const float value = product.blend(sum, element);
  element = product.bias.present()
                ? value + product.bias[group * static_cast<Index>(product.extents.columns) + column]
                : value;
}

// Sums for a box of the output, in `count` parts that lie one after another. Each part is a dense array over
// groups, rows and columns, with the last two in the output's own order. The box may overhang the product.
struct Partials {
  float* data = nullptr;
  Index count = 0;
  Index first_group = 0, first_row = 0, first_column = 0;
  Index groups = 0, rows = 0, columns = 0;

  constexpr Index size() const { return groups * rows * columns; }
};

// Adds up the parts, in a fixed order, and writes the output.
void merge_partials(const Stream& stream, const Product& product, const Partials& partials);

}  // namespace anydnn::cuda
