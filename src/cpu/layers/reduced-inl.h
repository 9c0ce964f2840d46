// Reducing a tile to a few numbers for each of its channels. Included once per target.
#if defined(ANYDNN_LAYERS_REDUCED_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_LAYERS_REDUCED_INL_H
#undef ANYDNN_LAYERS_REDUCED_INL_H
#else
#define ANYDNN_LAYERS_REDUCED_INL_H
#endif

#include <algorithm>
#include <array>
#include <limits>

#include "cpu/layers/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

template <class T>
struct Plus {
  static constexpr T neutral = 0;
  HWY_INLINE static Vector<T> combine(Vector<T> a, Vector<T> b) { return a + b; }
  HWY_INLINE static T of_lanes(Vector<T> values) { return hn::GetLane(hn::SumOfLanes(Tag<T>(), values)); }
};

template <class T>
struct Times {
  static constexpr T neutral = 1;
  HWY_INLINE static Vector<T> combine(Vector<T> a, Vector<T> b) { return a * b; }
  HWY_INLINE static T of_lanes(Vector<T> values) {
    HWY_ALIGN T factors[lanes<T>];
    store(values, factors);
    T product = 1;
    for (const T factor : factors) product *= factor;
    return product;
  }
};

// Whether NaN wins depends on the target.
template <class T>
struct Largest {
  static constexpr T neutral = -std::numeric_limits<T>::infinity();
  HWY_INLINE static Vector<T> combine(Vector<T> a, Vector<T> b) { return hn::Max(a, b); }
  HWY_INLINE static T of_lanes(Vector<T> values) { return hn::GetLane(hn::MaxOfLanes(Tag<T>(), values)); }
};

template <class T>
struct LargestOrNan : Largest<T> {
  HWY_INLINE static Vector<T> combine(Vector<T> a, Vector<T> b) {
    return hn::IfThenElse(hn::Or(a < b, hn::IsNaN(b)), b, a);
  }
  HWY_INLINE static T of_lanes(Vector<T> values) {
    return hn::AllFalse(Tag<T>(), hn::IsNaN(values)) ? Largest<T>::of_lanes(values)
                                                     : std::numeric_limits<T>::quiet_NaN();
  }
};

// Of each of the `count` terms that a formula returns as a std::array.
template <class T, size_t count, template <class> class Operation = Plus>
class Reduced {
 public:
  template <class Formula>
  Reduced(const Tile<T>& tile, const Channels<T>& state, const Formula& formula) {
    state.orientation == Orientation::across ? across(tile, state, formula) : along(tile, state, formula);
  }

  const T* operator[](size_t term) const { return results_[term]; }

  // For totals that are plain sums.
  void add_to(const Tile<T>& tile, const Channels<T>& state) const {
    const auto depth = static_cast<double>(state.depth_of(tile));
    const Totals totals = state;
    for (int64_t c = 0, channels = state.count_in(tile); c < channels; ++c) {
      totals.counts[c] += depth;
      totals.firsts[c] += results_[0][c];
      if constexpr (count > 1) totals.seconds[c] += results_[1][c];
    }
  }

 private:
  using Op = Operation<T>;
  using Terms = std::array<Vector<T>, count>;

  HWY_INLINE static Terms neutral_terms() {
    Terms terms;
    for (size_t i = 0; i < count; ++i) terms[i] = splat(Op::neutral);
    return terms;
  }

  HWY_INLINE static Terms combine(Terms a, const Terms& b) {
    for (size_t i = 0; i < count; ++i) a[i] = Op::combine(a[i], b[i]);
    return a;
  }

  // The terms at `size` places, `down` rows and `right` columns apart, combined as a tree.
  template <int size, class Formula, class At>
  HWY_INLINE static Terms tree(const Formula& formula, At at, int64_t down, int64_t right) {
    if constexpr (size == 1) {
      return formula(at);
    } else {
      const Terms first_half = tree<size / 2>(formula, at, down, right);
      at.row += size / 2 * down;
      at.column += size / 2 * right;
      return combine(first_half, tree<size / 2>(formula, at, down, right));
    }
  }

  HWY_INLINE void add(int64_t column, const Terms& terms) {
    for (size_t i = 0; i < count; ++i)
      store(Op::combine(load(results_[i] + column), terms[i]), results_[i] + column);
  }

  // Row by row, in the order of memory.
  template <class Formula>
  HWY_NOINLINE HWY_FLATTEN void across(const Tile<T>& given, const Channels<T>& given_state,
                                       const Formula& given_formula) {
    const Tile<T> tile = given;
    const Channels<T> state = given_state;
    const Formula formula = given_formula;
    const int64_t rest = tile.columns % lanes<T>, whole = tile.columns - rest,
                  tall = round_down(tile.rows, 4);
    for (T* result : results_) std::fill_n(result, round_up(tile.columns, lanes<T>), Op::neutral);
    for (int64_t row = 0; row < tall; row += 4) {
      for (int64_t column = 0; column < whole; column += lanes<T>)
        add(column, tree<4>(formula, Cursor<T, Orientation::across, true>{tile, state, row, column}, 1, 0));
    }
    for (int64_t row = rest > 0 ? 0 : tall; row < tile.rows; ++row) {
      for (int64_t column = row < tall ? whole : 0; column < tile.columns; column += lanes<T>) {
        add(column, formula(Cursor<T, Orientation::across, false>{
                        tile, state, row, column, std::min(lanes<T>, tile.columns - column)}));
      }
    }
  }

  template <class Formula>
  HWY_NOINLINE HWY_FLATTEN void along(const Tile<T>& given, const Channels<T>& given_state,
                                      const Formula& given_formula) {
    const Tile<T> tile = given;
    const Channels<T> state = given_state;
    const Formula formula = given_formula;
    const int64_t rest = tile.columns % lanes<T>, whole = tile.columns - rest;
    for (int64_t row = 0; row < tile.rows; ++row) {
      Terms line = neutral_terms();
      if (rest > 0) {
        const Cursor<T, Orientation::along, false> last{tile, state, row, whole, rest};
        const Terms terms = formula(last);
        for (size_t i = 0; i < count; ++i) line[i] = hn::IfThenElse(last.own_lanes(), terms[i], line[i]);
      }
      Cursor<T, Orientation::along, true> at{tile, state, row, 0};
      while (at.column + 4 * lanes<T> <= whole) {
        // Short sums, or on narrow vectors an outlier would swallow the terms after it.
        Terms part = neutral_terms();
        for (const int64_t end = std::min(whole, at.column + 128 * lanes<T>); at.column + 4 * lanes<T> <= end;
             at.column += 4 * lanes<T>)
          part = combine(part, tree<4>(formula, at, 0, lanes<T>));
        line = combine(line, part);
      }
      for (; at.column < whole; at.column += lanes<T>) line = combine(line, formula(at));
      for (size_t i = 0; i < count; ++i) results_[i][row] = Op::of_lanes(line[i]);
    }
  }

  alignas(cache_line_bytes) T results_[count][max_columns];
};

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
