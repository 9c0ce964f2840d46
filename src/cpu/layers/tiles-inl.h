// The vector loops over a tile. Included once per target.
//
// An operation supplies a formula: a lambda that takes a Cursor, and reads and writes through it. It should
// capture by value, so that the stores cannot alias what it holds.
#if defined(ANYDNN_LAYERS_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_LAYERS_TILES_INL_H
#undef ANYDNN_LAYERS_TILES_INL_H
#else
#define ANYDNN_LAYERS_TILES_INL_H
#endif

#include <cstring>

#include "cpu/gemm/fetcher.h"
#include "cpu/layers/channels.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

static_assert(lanes<float> <= max_lanes);

template <class T>
using Lanes = hn::Mask<Tag<T>>;

// An operand becomes alpha * result + beta * itself.
template <class T>
struct Blend {
  explicit Blend(const Scalars& scalars = {})
      : alpha(static_cast<T>(scalars.alpha)),
        beta(static_cast<T>(scalars.beta)),
        is_plain(alpha == 1 && beta == 0) {}

  T alpha, beta;
  bool is_plain;
};

// Appends to a tile's bits.
struct BitWriter {
  HWY_INLINE void append(uint64_t bits, int64_t count) {
    pending |= bits << filled;
    std::memcpy(next, &pending, sizeof(pending));
    filled += static_cast<uint64_t>(count);
    next += filled / 8;
    pending >>= filled / 8 * 8;
    filled %= 8;
  }

  uint8_t* next;
  uint64_t pending = 0, filled = 0;
};

// One vector's place in a tile. Unless it is whole, only `count` lanes are the tile's.
template <class T, Orientation orientation, bool is_whole>
struct Cursor {
  const Tile<T>& tile;
  const Channels<T>& state;
  int64_t row, column, count = lanes<T>;
  BitWriter* writer = nullptr;

  HWY_INLINE Vector<T> operand(size_t index) const {
    const T* const from = tile.row(index, row) + column;
    prefetch_ahead(from, tile.ahead);
    return is_whole ? load(from) : load_first(from, count);
  }

  // For Use::read_repeating.
  HWY_INLINE Vector<T> repeating(size_t index) const {
    return (tile.repeating >> index & 1) != 0 ? splat(*tile.row(index, row)) : operand(index);
  }

  HWY_INLINE Vector<T> coefficient(size_t index) const {
    const T* const values = state.coefficients[index];
    return orientation == Orientation::across ? load(values + column) : splat(values[row]);
  }

  // Counted from the tile's first.
  HWY_INLINE Vector<T> position() const {
    return orientation == Orientation::across ? splat(static_cast<T>(row))
                                              : hn::Iota(Tag<T>(), static_cast<T>(column));
  }

  HWY_INLINE Lanes<T> bits() const {
    const auto place = static_cast<uint64_t>(row * tile.columns + column);
    uint64_t word = 0;
    std::memcpy(&word, reinterpret_cast<const uint8_t*>(tile.bits) + place / 8, sizeof(word));
    word >>= place % 8;
    return hn::LoadMaskBits(Tag<T>(), reinterpret_cast<const uint8_t*>(&word));
  }

  HWY_INLINE Lanes<T> own_lanes() const { return hn::FirstN(Tag<T>(), static_cast<size_t>(count)); }

  HWY_INLINE void write_bits(Lanes<T> bits) const {
    uint64_t word = 0;
    hn::StoreMaskBits(Tag<T>(), is_whole ? bits : hn::And(bits, own_lanes()),
                      reinterpret_cast<uint8_t*>(&word));
    writer->append(word, count);
  }

  HWY_INLINE void write(size_t index, Vector<T> values) const {
    T* const to = tile.row(index, row) + column;
    if (!is_whole) return store_first(values, to, count);
    if (can_stream<T>(4) && (tile.streaming >> index & 1) != 0) return stream(values, to);
    prefetch_ahead(to, tile.ahead);
    store(values, to);
  }

  HWY_INLINE void write(size_t index, Vector<T> values, Blend<T> blend) const {
    if (blend.is_plain) [[likely]]
      return write(index, values);
    values = values * splat(blend.alpha);
    write(index, blend.beta == 0 ? values : hn::MulAdd(splat(blend.beta), operand(index), values));
  }
};

template <Orientation orientation, class T, class Formula>
HWY_NOINLINE HWY_FLATTEN void map_rows(const Tile<T>& given, const Channels<T>& given_state,
                                       const Formula& given_formula) {
  // Copies, which the stores cannot alias.
  const Tile<T> tile = given;
  const Channels<T> state = given_state;
  const Formula formula = given_formula;
  BitWriter writer{reinterpret_cast<uint8_t*>(tile.bits)};
  const int64_t rest = tile.columns % lanes<T>, whole = tile.columns - rest;
  for (int64_t row = 0; row < tile.rows; ++row) {
    for (int64_t column = 0; column < whole; column += lanes<T>)
      formula(Cursor<T, orientation, true>{tile, state, row, column, lanes<T>, &writer});
    if (rest > 0) formula(Cursor<T, orientation, false>{tile, state, row, whole, rest, &writer});
  }
}

// For a formula without coefficients.
template <class T, class Formula>
void map_tile(const Tile<T>& tile, const Formula& formula) {
  map_rows<Orientation::along>(tile, Channels<T>{}, formula);
}

template <class T, class Formula>
void map_tile(const Tile<T>& tile, const Channels<T>& state, const Formula& formula) {
  state.orientation == Orientation::across ? map_rows<Orientation::across>(tile, state, formula)
                                           : map_rows<Orientation::along>(tile, state, formula);
}

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
