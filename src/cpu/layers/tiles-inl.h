// The vector loops over a tile. Included once per target.
//
// An operation supplies a formula: a small struct whose operator() takes a Cursor and returns vectors.
// A row that is no multiple of the vector ends with one that overlaps its neighbour, so nothing here needs a
// partial load or store.
#if defined(ANYDNN_LAYERS_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_LAYERS_TILES_INL_H
#undef ANYDNN_LAYERS_TILES_INL_H
#else
#define ANYDNN_LAYERS_TILES_INL_H
#endif

#include <algorithm>
#include <array>
#include <limits>

#include <hwy/highway.h>

#include "cpu/layers/channels.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

static_assert(lanes<float> <= max_lanes);

// One vector's place in a tile.
template <class T, Orientation orientation>
struct Cursor {
  const Tile<T>& tile;
  const Columns<T>* columns;
  int64_t row, column;

  HWY_INLINE Vector<T> operand(size_t index) const { return load(tile.row(index, row) + column); }

  HWY_INLINE Vector<T> coefficient(size_t index) const {
    const T* values = columns->coefficients[index];
    return orientation == Orientation::across ? load(values + column) : splat(values[0]);
  }
};

template <class T>
HWY_INLINE int64_t last_vector(const Tile<T>& tile) {
  return std::max<int64_t>(0, tile.columns - lanes<T>);
}

// Mapping

// The operand becomes alpha * result + beta * itself.
template <class T>
struct Output {
  size_t operand;
  T alpha = 1, beta = 0;
};

template <class T>
Output<T> blend_into(size_t operand, const Scalars& scalars) {
  return {operand, static_cast<T>(scalars.alpha), static_cast<T>(scalars.beta)};
}

template <Orientation orientation, class T, class Formula>
HWY_NOINLINE void map_rows(const Tile<T>& given, const Columns<T>* columns, Output<T> output,
                           Formula formula) {
  const Tile<T> tile = given;  // a copy, which the stores cannot alias
  const int64_t last = last_vector(tile);
  const bool keeps = output.beta != 0;
  const Vector<T> alpha = splat(output.alpha), beta = splat(output.beta);
  for (int64_t row = 0; row < tile.rows; ++row) {
    T* const target = given.row(output.operand, row);
    const auto result = [&](int64_t column) HWY_ATTR {
      const Vector<T> scaled = alpha * formula(Cursor<T, orientation>{tile, columns, row, column});
      return keeps ? hn::MulAdd(beta, load(target + column), scaled) : scaled;
    };
    // Each vector is computed before the previous one is stored, which makes the overlap safe in place.
    Vector<T> pending = result(0);
    for (int64_t column = lanes<T>; column < tile.columns; column += lanes<T>) {
      const Vector<T> next = result(std::min(column, last));
      store(pending, target + column - lanes<T>);
      pending = next;
    }
    store(pending, target + last);
  }
}

// For a formula without coefficients.
template <class T>
void map_tile(const Tile<T>& tile, Output<T> output, auto formula) {
  map_rows<Orientation::along, T>(tile, nullptr, output, formula);
}

template <class T>
void map_tile(const Tile<T>& tile, const Columns<T>& columns, Output<T> output, auto formula) {
  if (columns.orientation == Orientation::across) {
    map_rows<Orientation::across>(tile, &columns, output, formula);
  } else {
    map_rows<Orientation::along>(tile, &columns, output, formula);
  }
}

// Reducing

template <class T>
struct Plus {
  static constexpr T neutral = 0;
  HWY_INLINE static Vector<T> combine(Vector<T> a, Vector<T> b) { return a + b; }
  HWY_INLINE static T of_lanes(Vector<T> values) { return hn::GetLane(hn::SumOfLanes(Tag<T>(), values)); }
};

// Whether NaN wins depends on the target.
template <class T>
struct Largest {
  static constexpr T neutral = std::numeric_limits<T>::lowest();
  HWY_INLINE static Vector<T> combine(Vector<T> a, Vector<T> b) { return hn::Max(a, b); }
  HWY_INLINE static T of_lanes(Vector<T> values) { return hn::GetLane(hn::MaxOfLanes(Tag<T>(), values)); }
};

// Reduces each of the terms that a formula returns as a std::array, for each column that the tile uses.
template <class T, class Formula, template <class> class Operation = Plus>
class Reduced {
  using Op = Operation<T>;
  using Terms = std::invoke_result_t<Formula, Cursor<T, Orientation::along>>;
  static constexpr size_t term_count = std::tuple_size_v<Terms>;

 public:
  HWY_NOINLINE Reduced(const Tile<T>& tile, const Columns<T>& columns) {
    columns.orientation == Orientation::across ? across(tile, columns) : along(tile, columns);
  }

  const T* operator[](size_t term) const { return results_[term]; }

  // For totals that are plain sums.
  void add_to(const Tile<T>& tile, Columns<T>& columns) const {
    const double depth = columns.depth_of(tile);
    for (int64_t j = 0, used = columns.used_by(tile); j < used; ++j) {
      columns.counts[j] += depth;
      columns.firsts[j] += results_[0][j];
      if constexpr (term_count > 1) columns.seconds[j] += results_[1][j];
    }
  }

 private:
  HWY_INLINE static Terms neutral() {
    Terms terms;
    for (size_t i = 0; i < term_count; ++i) terms[i] = splat(Op::neutral);
    return terms;
  }

  HWY_INLINE static Terms combine(Terms a, const Terms& b) {
    for (size_t i = 0; i < term_count; ++i) a[i] = Op::combine(a[i], b[i]);
    return a;
  }

  // The terms at `count` places, `down` rows and `right` columns apart, combined as a tree.
  template <int count, Orientation orientation>
  HWY_INLINE static Terms tree(Cursor<T, orientation> at, int64_t down, int64_t right) {
    if constexpr (count == 1) {
      return Formula()(at);
    } else {
      const Terms first_half = tree<count / 2>(at, down, right);
      at.row += count / 2 * down;
      at.column += count / 2 * right;
      return combine(first_half, tree<count / 2>(at, down, right));
    }
  }

  template <int height>
  HWY_INLINE void add_rows(const Tile<T>& tile, const Columns<T>& columns, int64_t row) {
    const int64_t last = last_vector(tile);
    for (int64_t slot = 0; slot < tile.columns; slot += lanes<T>) {
      const Cursor<T, Orientation::across> at{tile, &columns, row, std::min(slot, last)};
      const Terms terms = tree<height>(at, 1, 0);
      for (size_t i = 0; i < term_count; ++i) {
        store(Op::combine(load(results_[i] + slot), terms[i]), results_[i] + slot);
      }
    }
  }

  // Row by row, in the order of memory. The overlapping vector has a slot of its own until the end.
  HWY_INLINE void across(const Tile<T> tile, const Columns<T>& columns) {
    const int64_t slots = round_up(tile.columns, lanes<T>);
    for (T* result : results_) std::fill_n(result, slots, Op::neutral);
    int64_t row = 0;
    for (; row + 4 <= tile.rows; row += 4) add_rows<4>(tile, columns, row);
    for (; row < tile.rows; ++row) add_rows<1>(tile, columns, row);
    for (T* result : results_) store(load(result + slots - lanes<T>), result + last_vector(tile));
  }

  HWY_INLINE void along(const Tile<T> tile, const Columns<T>& columns) {
    const int64_t whole = round_down(tile.columns, lanes<T>), rest = tile.columns - whole;
    const auto fresh = whole == 0 ? hn::FirstN(Tag<T>(), static_cast<size_t>(rest))
                                  : hn::Not(hn::FirstN(Tag<T>(), static_cast<size_t>(lanes<T> - rest)));
    Terms total = neutral();
    for (int64_t row = 0; row < tile.rows; ++row) {
      Cursor<T, Orientation::along> at{tile, &columns, row, 0};
      Terms line = neutral();
      for (; at.column + 4 * lanes<T> <= whole; at.column += 4 * lanes<T>) {
        line = combine(line, tree<4>(at, 0, lanes<T>));
      }
      for (; at.column < whole; at.column += lanes<T>) line = combine(line, Formula()(at));
      if (rest > 0) {
        at.column = last_vector(tile);
        Terms tail = Formula()(at);
        for (size_t i = 0; i < term_count; ++i) tail[i] = hn::IfThenElse(fresh, tail[i], splat(Op::neutral));
        line = combine(line, tail);
      }
      total = combine(total, line);
    }
    for (size_t i = 0; i < term_count; ++i) results_[i][0] = Op::of_lanes(total[i]);
  }

  alignas(cache_line_bytes) T results_[term_count][column_capacity];
};

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
