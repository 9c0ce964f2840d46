// The element-wise engine: it cuts tensors of any strides and type into tiles that vector code finds easy.
//
// A kernel sees only tiles, whose rows are contiguous and of the type that it computes in. Where the tensors
// are like that, a tile points into them. An operand that is not is copied through the thread's scratch, a
// tile at a time, which is also how layouts and types are converted.
#pragma once

#include <cstdint>
#include <functional>

#include "anydnn/executor.h"
#include "core/integers.h"
#include "core/nest.h"
#include "cpu/gemm/moves.h"
#include "cpu/layers/bits.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu {

// No target's vector has more lanes.
inline constexpr int64_t max_lanes = 16;
// Where the choice is free, a tile has this many, and fits in L1.
inline constexpr int64_t tile_elements = 4096;
// So far ahead, memory has time to answer. The CPU's own prefetching stops at each page and short stretch.
inline constexpr int64_t prefetch_elements = 2048;

enum class Use : uint8_t {
  none,
  read,
  read_repeating,  // the kernel copes with rows that are one value over and over
  write,
  update,
};

// Of an output that becomes alpha * result + beta * itself.
inline Use blended(double beta) { return beta == 0 ? Use::write : Use::update; }
inline Use if_present(const Tensor& tensor, Use use) { return tensor.present() ? use : Use::none; }

// The operand that bit_places() may fill.
inline constexpr size_t mask_operand = max_nest_operands - 1;

struct TileOperands {
  NestOperands tensors{};  // all with the same dimensions
  Mask mask{Tensor()};
};

template <class T>
struct Tile {
  int64_t rows = 0, columns = 0;
  PerOperand<T*> data{};  // null where the use is none
  PerOperand<int64_t> row_strides{};
  unsigned repeating = 0;    // a bit for each operand that has one value in a row
  unsigned streaming = 0;    // and for each that is to be written past the caches
  int64_t ahead = 0;         // from an element to one that is worth fetching now
  uint32_t* bits = nullptr;  // the mask's, row after row without gaps; a few spare words follow

  T* row(size_t operand, int64_t index) const { return data[operand] + index * row_strides[operand]; }
};

// Pass std::cref(lambda), which never allocates.
template <class T>
using TileVisitor = std::function<void(const Tile<T>&)>;

// Where a tile lies in the tensors.
struct Slab {
  PerOperand<int64_t> offsets;
  Loop rows, columns;
  int64_t ahead = 0;
};

// What a plan keeps of the engine.
template <class T>
class TileEngine {
 public:
  // `bytes` is what a call reads and writes in all.
  TileEngine(const Machine& machine, double bytes)
      : moves_(&moves_for<T>(machine.simd)),
        halves_(&moves_for<float>(machine.simd)),
        fetches_(machine.overflows_cache(bytes)),
        streams_(machine.overflows_cache(0.6 * bytes)) {}

  // Covers all of the operands, in parallel and in the first one's order. An element takes that many cycles.
  void map(Executor& executor, const TileOperands& operands, const PerOperand<Use>& uses, double cycles,
           const TileVisitor<T>& visit) const;

  // One tile, within a task, which must end with finish().
  void present(const TileOperands& operands, const PerOperand<Use>& uses, const Slab& slab, Arena scratch,
               const TileVisitor<T>& visit) const;
  void finish() const;

 private:
  void move(const Tensor& tensor, size_t operand, const Slab& slab, Matrix<T> copy, bool inwards,
            Arena scratch) const;

  const Moves<T>* moves_;
  const Moves<float>* halves_;
  // Just past the size of the cache, enough stays in it that ordinary stores still beat streaming ones.
  bool fetches_, streams_;
};

}  // namespace anydnn::cpu
