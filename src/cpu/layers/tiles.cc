#include "cpu/layers/tiles.h"

#include <algorithm>

#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

bool is_written(Use use) { return use == Use::write || use == Use::update; }

template <class T>
Stored<T> stored(const Tensor& tensor, size_t operand, const Slab& slab) {
  const Storage storage = storage_of(tensor.dtype());
  return {tensor.data<std::byte>() + slab.offsets[operand] * element_bytes<T>(storage),
          slab.rows.strides[operand], slab.columns.size > 1 ? slab.columns.strides[operand] : 1, storage};
}

// Calls visit(first bit of the mask, count, first bit of the tile) for each stretch that the two share.
void for_each_stretch(const Slab& slab, const auto& visit) {
  const int64_t first = slab.offsets[mask_operand], columns = slab.columns.size;
  const int64_t down = slab.rows.strides[mask_operand],
                across = columns > 1 ? slab.columns.strides[mask_operand] : 1;
  if (across == 1 && down == columns) return visit(first, slab.rows.size * columns, 0);
  for (int64_t i = 0, length = across == 1 ? columns : 1; i < slab.rows.size; ++i) {
    for (int64_t j = 0; j < columns; j += length)
      visit(first + i * down + j * across, length, i * columns + j);
  }
}

}  // namespace

template <class T>
void TileEngine<T>::move(const Tensor& tensor, size_t operand, const Slab& slab, Matrix<T> copy, bool inwards,
                         Arena scratch) const {
  const int64_t rows = slab.rows.size, columns = slab.columns.size;
  if (std::is_same_v<T, float> || tensor.dtype() == DataType::f64) {
    const Stored<T> original = stored<T>(tensor, operand, slab);
    return inwards ? moves_->copy(rows, columns, original, copy)
                   : moves_->copy(rows, columns, copy, original);
  }
  // Between f64 and the narrower types, the way leads through f32.
  const Stored<float> original = stored<float>(tensor, operand, slab);
  const Matrix<float> floats{scratch.take<float>(rows * copy.row_stride), copy.row_stride};
  const auto convert = [&]<class To>(const auto& from, const Matrix<To>& to) {
    for (int64_t i = 0; i < rows; ++i)
      std::transform(from.at(i, 0).data, from.at(i, columns).data, to.at(i, 0).data,
                     [](auto value) { return static_cast<To>(value); });
  };
  if (inwards) halves_->copy(rows, columns, original, floats);
  inwards ? convert(floats, copy) : convert(copy, floats);
  if (!inwards) halves_->copy(rows, columns, floats, original);
}

template <class T>
void TileEngine<T>::present(const TileOperands& operands, const PerOperand<Use>& uses, const Slab& slab,
                            Arena scratch, const TileVisitor<T>& visit) const {
  constexpr int64_t line = cache_line_bytes / sizeof(T);
  Tile<T> tile{slab.rows.size, slab.columns.size, {}, slab.rows.strides};
  const int64_t pitch = tile.columns < line ? tile.columns : spread_stride<T>(tile.columns);
  unsigned copied = 0;
  for (size_t i = 0; i < mask_operand; ++i) {
    if (uses[i] == Use::none) continue;
    const Tensor& tensor = *operands.tensors[i];
    const int64_t step = tile.columns > 1 ? slab.columns.strides[i] : 1;
    const bool repeats = step == 0 && uses[i] == Use::read_repeating;
    if (tensor.dtype() == data_type_of<T> && (step == 1 || repeats)) {
      tile.data[i] = tensor.data<T>() + slab.offsets[i];
      tile.repeating |= unsigned{repeats} << i;
      const bool has_lines = reinterpret_cast<uintptr_t>(tile.data[i]) % cache_line_bytes == 0 &&
                             (tile.columns | (tile.rows > 1 ? tile.row_strides[i] : 0)) % line == 0;
      // What has just been read is in the cache anyway.
      const bool is_fresh = std::count(tile.data.begin(), tile.data.begin() + i, tile.data[i]) == 0;
      tile.streaming |= unsigned{streams_ && uses[i] == Use::write && has_lines && is_fresh} << i;
      continue;
    }
    copied |= 1U << i;
    tile.data[i] = scratch.take<T>(tile.rows * pitch);
    tile.row_strides[i] = pitch;
    if (uses[i] != Use::write) move(tensor, i, slab, {tile.data[i], pitch}, true, scratch);
  }
  tile.ahead = copied == 0 ? slab.ahead : 0;
  if (uses[mask_operand] != Use::none) tile.bits = scratch.take<uint32_t>(tile.rows * tile.columns / 32 + 4);
  if (uses[mask_operand] == Use::read) {
    for_each_stretch(slab, [&](int64_t first, int64_t count, int64_t place) {
      operands.mask.read(first, count, tile.bits, place);
    });
  }

  visit(tile);

  for (size_t i = 0; copied >> i != 0; ++i) {
    if ((copied >> i & 1) != 0 && is_written(uses[i]))
      move(*operands.tensors[i], i, slab, {tile.data[i], pitch}, false, scratch);
  }
  if (uses[mask_operand] == Use::write) {
    for_each_stretch(slab, [&](int64_t first, int64_t count, int64_t place) {
      operands.mask.write(first, count, tile.bits, place);
    });
  }
}

template <class T>
void TileEngine<T>::finish() const {
  if (streams_) finish_streaming();
}

template <class T>
void TileEngine<T>::map(Executor& executor, const TileOperands& operands, const PerOperand<Use>& uses,
                        double cycles, const TileVisitor<T>& visit) const {
  const Nest nest = Nest::in_memory_order(operands.tensors);
  if (nest.elements() == 0) return;
  const Loop &inner = nest[0], &outer = nest[1];
  // A tile that is transposed is a few cache lines high.
  const bool transposes = std::ranges::any_of(inner.strides, [](int64_t step) { return std::abs(step) > 1; });
  const int64_t width =
      even_block(inner.size, tile_elements / (transposes ? std::min<int64_t>(outer.size, 32) : 1), max_lanes);
  const int64_t height =
      even_block(outer.size, tile_elements / std::min(width, inner.size), transposes ? max_lanes : 1);

  // If either order needs a copy, the kernel may as well have the long rows.
  const bool turns = transposes && inner.size < max_lanes / 2 && outer.size > inner.size;
  const int64_t across = ceil_div(inner.size, width), down = ceil_div(outer.size, height);

  const int64_t tiles = nest.elements() / (inner.size * outer.size) * down * across;
  parallel_ranges(executor, tiles, static_cast<double>(nest.elements()) * cycles,
                  [&](Range own, Arena scratch) {
                    for (int64_t i = own.begin; i < own.end; ++i) {
                      const int64_t column = i % across * width, row = i / across % down * height,
                                    sheet = i / across / down;
                      Slab slab{nest.offsets((sheet * outer.size + row) * inner.size + column),
                                {std::min(height, outer.size - row), outer.strides},
                                {std::min(width, inner.size - column), inner.strides}};
                      if (turns) std::swap(slab.rows, slab.columns);
                      slab.ahead = fetches_ ? prefetch_elements : 0;
                      present(operands, uses, slab, scratch, visit);
                    }
                    finish();
                  });
}

template class TileEngine<float>;
template class TileEngine<double>;

}  // namespace anydnn::cpu
