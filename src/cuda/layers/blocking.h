// How a sweep shares a tensor among blocks and threads.
//
// The tensor is a matrix. Each *line* has sums and coefficients of its own: a channel in batch normalization,
// a position in softmax. A line's elements are its *places*. Neighbouring threads take neighbours in memory,
// so they lie side by side either across lines (batch normalization in NHWC) or along them (in NCHW):
//
//     across lines: thread (x, y) has lines 4x to 4x + 3, and walks places y, y + down, ...
//     along lines:  thread (x, y) has line y, and walks quads of places x, x + across, ...
//
// Without quads it is the same with single elements. When there are too few lines to fill the GPU, each is
// cut into chunks for different blocks.
#pragma once

#include "core/nest.h"
#include "cuda/runtime/indexer.h"

namespace anydnn::cuda {

enum class Lines {
  one,        // the whole tensor
  channels,   // a line for each
  positions,  // a line of channels for each sample and pixel; never cut, so its sums ignore the batch size
};

// The order of every sum follows from this, and this from the sizes, the strides and the GPU.
struct Blocking {
  static constexpr int threads = 256, max_block_lines = 256;
  // If lines are cut, all blocks together hold at most this many pieces of them.
  static constexpr int64_t max_pieces = 1 << 18;

  Index lines = 0, places = 0;
  int width = 1;  // the elements that a thread takes at once
  bool across_lines = false;
  Index across = 1, down = 1;  // the block's threads, as a rectangle
  Index chunk = 0, chunks = 1;

  constexpr Index block_lines() const { return across_lines ? across * width : down; }
  // The places that a block covers in one step, each in a thread or an element of a quad of its own.
  constexpr Index step() const { return across_lines ? down : across * width; }
  constexpr Index blocks() const { return (lines + block_lines() - 1) / block_lines(); }
};

struct Matrix {
  Nest lines, places;
};

Matrix as_matrix(const NestOperands& operands, Lines lines);

// Lines are cut until there are about `blocks` blocks.
Blocking choose_blocking(const NestOperands& operands, const Matrix& matrix, Lines lines, int64_t blocks);

}  // namespace anydnn::cuda
