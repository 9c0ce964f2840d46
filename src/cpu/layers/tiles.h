// The element-wise engine: it cuts tensors of any strides into tiles that vector code finds easy.
//
// A kernel sees only tiles, whose rows are contiguous in every operand and have room for at least one vector.
// Where the tensors are like that, a tile points into them. An operand that is not is copied through the
// thread's scratch, a tile at a time, which is also how layouts are converted.
#pragma once

#include <cstdint>
#include <functional>

#include "anydnn/executor.h"
#include "core/integers.h"
#include "core/nest.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu {

// No target's vector has more lanes.
inline constexpr int64_t max_lanes = 16;
inline constexpr int64_t max_tile_rows = 64;

enum class Use { none, read, write, update };

// Of an output that becomes alpha * result + beta * itself.
inline Use blended(double beta) { return beta == 0 ? Use::write : Use::update; }

// A row of fewer than max_lanes columns is followed by padding up to that, which kernels may read and write.
template <class T>
struct Tile {
  int64_t rows = 0, columns = 0;
  PerOperand<T*> data{};  // null where the use is none
  PerOperand<int64_t> row_strides{};

  T* row(size_t operand, int64_t index) const { return data[operand] + index * row_strides[operand]; }
};

// Pass std::cref(lambda), which never allocates.
template <class T>
using TileVisitor = std::function<void(const Tile<T>&)>;

template <class T>
struct Walk {
  const Nest& nest;
  PerOperand<T*> origins;
  PerOperand<Use> uses;
  // Unless this is 0, a longer innermost loop is cut only at multiples of it.
  int64_t row_length = 0;
};

template <class T>
PerOperand<T*> origins_of(const NestOperands& operands) {
  PerOperand<T*> origins{};
  for (size_t i = 0; i < origins.size(); ++i) {
    if (operands[i] != nullptr) origins[i] = operands[i]->data<T>();
  }
  return origins;
}

// Covers a range of the nest's steps with tiles, in an order that depends on nothing else.
template <class T>
void for_each_tile(const Walk<T>& walk, Range steps, Arena scratch, const TileVisitor<T>& visit);

// Covers all of the operands, in parallel.
template <class T>
void map_elements(Executor& executor, const NestOperands& operands, const PerOperand<Use>& uses,
                  const TileVisitor<T>& visit);

}  // namespace anydnn::cpu
