#include "cuda/layers/blocking.h"

#include <cstdlib>
#include <numeric>

#include "core/integers.h"
#include "cuda/runtime/quads.h"

namespace anydnn::cuda {
namespace {

// Eight quads are one of the GPU's cache lines.
constexpr int64_t least_across = 8;
// With fewer steps than this, merging a block's sums would cost more than forming them.
constexpr int64_t least_steps = 8;

int64_t power_of_two_from(int64_t count) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(count)));
}

bool lines_are_neighbours(const Matrix& matrix) {
  if (matrix.lines.elements() <= 1 || matrix.places.elements() <= 1) return matrix.lines.elements() > 1;
  return std::abs(matrix.lines[0].strides[0]) < std::abs(matrix.places[0].strides[0]);
}

int width_for(const NestOperands& operands, const Nest& along, const Nest& across) {
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != nullptr && operands[i]->present() && !comes_in_quads(along, across, i)) return 1;
  }
  return quad;
}

// `units` is the number of quads, or of elements, in the direction that threads lie side by side.
int64_t threads_across(const Blocking& blocking, int64_t units, Lines lines) {
  const int64_t least = std::min(least_across, power_of_two_from(units));
  if (!blocking.across_lines) {
    return std::clamp<int64_t>(power_of_two_from(units / least_steps), least, Blocking::threads);
  }
  if (blocking.places <= 16) return Blocking::max_block_lines / quad;
  constexpr int64_t usual = 32;
  // As wide as leaves few threads idle, but for positions that would make their sums depend on the batch.
  return lines == Lines::positions ? usual : std::gcd(round_up(units, least), usual);
}

}  // namespace

Matrix as_matrix(const NestOperands& operands, Lines lines) {
  if (lines == Lines::one) return {{}, Nest::in_memory_order(operands)};
  Nest channels;
  channels.enclose(loop_over(operands, 1));
  const Nest positions = Nest::in_memory_order(operands, 1);
  return lines == Lines::channels ? Matrix{channels, positions} : Matrix{positions, channels};
}

Blocking choose_blocking(const NestOperands& operands, const Matrix& matrix, Lines lines, int64_t blocks) {
  Blocking blocking{.lines = static_cast<Index>(matrix.lines.elements()),
                    .places = static_cast<Index>(matrix.places.elements()),
                    .across_lines = lines_are_neighbours(matrix)};
  const Nest& along = blocking.across_lines ? matrix.lines : matrix.places;
  blocking.width = width_for(operands, along, blocking.across_lines ? matrix.places : matrix.lines);
  blocking.across = static_cast<Index>(threads_across(blocking, along.elements() / blocking.width, lines));
  blocking.down = Blocking::threads / blocking.across;

  const int64_t most_blocks = std::min(blocks, Blocking::max_pieces / blocking.block_lines());
  const int64_t most_chunks =
      std::min(most_blocks / blocking.blocks(), blocking.places / (least_steps * blocking.step()));
  const int64_t chunks = lines == Lines::positions ? 1 : std::max<int64_t>(1, most_chunks);
  blocking.chunk = static_cast<Index>(round_up(ceil_div(blocking.places, chunks), blocking.step()));
  if (chunks > 1) blocking.chunks = static_cast<Index>(ceil_div(blocking.places, blocking.chunk));
  return blocking;
}

}  // namespace anydnn::cuda
