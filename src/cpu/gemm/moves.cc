// Each move has a loop for contiguous rows of T. Anything else is first copied into such rows, a block at a
// time.

#include "cpu/gemm/moves.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/moves.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/gemm/copy-inl.h"
#include "cpu/gemm/tile-inl.h"
#include "cpu/simd/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

template <class T>
void pack(int64_t rows, int64_t columns, const Stored<const T>& from, Panels<T> to, int64_t first_column) {
  constexpr int64_t width = panel_width<T>;
  T* panel = to.data + first_column / width * to.panel_stride;
  int64_t column = 0;
  if (const int64_t inset = first_column % width; inset > 0) {
    column = std::min(columns, width - inset);
    copy<T>(rows, column, from, {panel + inset, width});
    panel += to.panel_stride;
  }
  // Contiguous rows are read in order, across all whole panels, which suits the hardware's prefetcher.
  if (const int64_t whole = (columns - column) / width; from.has_rows() && whole > 0) {
    const Matrix<const T> matrix = from.matrix();
    for (int64_t i = 0; i < rows; ++i) {
      const T* source = matrix.at(i, column).data;
      for (int64_t p = 0; p < whole; ++p, source += width) {
        ANYDNN_UNROLLED
        for (int64_t j = 0; j < width; j += lanes<T>)
          store(load(source + j), panel + p * to.panel_stride + i * width + j);
      }
    }
    column += whole * width;
    panel += whole * to.panel_stride;
  }
  for (; column < columns; column += width, panel += to.panel_stride) {
    copy<T>(rows, std::min(width, columns - column), from.at(0, column), {panel, width});
  }
}

// Calls visit(row, column, count) for each vector of the matrix, with a constant count for the whole ones.
template <class T, class Visit>
HWY_INLINE void for_each_vector(int64_t rows, int64_t columns, const Visit& visit) {
  for (int64_t i = 0; i < rows; ++i) {
    int64_t j = 0;
    for (; j + lanes<T> <= columns; j += lanes<T>) visit(i, j, lanes<T>);
    if (j < columns) visit(i, j, columns - j);
  }
}

template <class T>
void blend(int64_t rows, int64_t columns, T alpha, const Stored<const T>& from, T beta, const Stored<T>& to) {
  if ((alpha == 1 && beta == 0) || rows <= 0 || columns <= 0) return copy(rows, columns, from, to);
  if (runs_down(to)) return blend(columns, rows, alpha, from.transposed(), beta, to.transposed());
  if (from.has_rows() && to.has_rows()) {
    const Matrix<const T> source = from.matrix();
    const Matrix<T> target = to.matrix();
    return for_each_vector<T>(rows, columns, [=](int64_t i, int64_t j, int64_t count) HWY_ATTR {
      store_blended(hn::Mul(splat(alpha), load_first(source.at(i, 0).data + j, count)), beta,
                    target.at(i, 0).data + j, count);
    });
  }
  for_each_block<T>(rows, columns, [&](Range down, Range across, Matrix<T> block) {
    const int64_t height = down.size(), width = across.size();
    const Stored<const T> source = from.at(down.begin, across.begin);
    const Stored<T> target = to.at(down.begin, across.begin);
    if (to.has_rows()) {
      copy<T>(height, width, source, block);
      return blend<T>(height, width, alpha, block, beta, target);
    }
    if (beta != 0) copy<T>(height, width, target, block);
    blend<T>(height, width, alpha, source, beta, block);
    copy<T>(height, width, block, target);
  });
}

template <class T>
void scale(int64_t rows, int64_t columns, Matrix<T> values, const Affine<T>& affine) {
  if (affine.alpha == 1 && affine.gains == nullptr && affine.bias == nullptr) return;
  const bool down = runs_down<T>(values);
  const Matrix<T> matrix = down ? values.transposed() : values;
  for_each_vector<T>(
      down ? columns : rows, down ? rows : columns, [=](int64_t i, int64_t j, int64_t count) HWY_ATTR {
        const auto of_columns = [&](const T* array)
                                    HWY_ATTR { return down ? splat(array[i]) : load(array + j); };
        T* const some = matrix.at(i, 0).data + j;
        const Vector<T> scaled =
            hn::Mul(load_first(some, count),
                    affine.gains != nullptr ? of_columns(affine.gains) : splat(affine.alpha));
        store_first(affine.bias != nullptr ? hn::Add(scaled, of_columns(affine.bias)) : scaled, some, count);
      });
}

template <class T>
void activate(int64_t rows, int64_t columns, Matrix<T> values, Nonlinearity function) {
  if (values.column_stride != 1 && columns > 1) {
    for (int64_t i = 0; i < rows; ++i) activate<T>(columns, 1, values.at(i, 0).transposed(), function);
    return;
  }
  with_activation(function, [&](auto activation) HWY_ATTR {
    for_each_vector<T>(rows, columns, [=](int64_t i, int64_t j, int64_t count) HWY_ATTR {
      T* const some = values.at(i, 0).data + j;
      store_first(activation.forward(load_first(some, count)), some, count);
    });
  });
}

// A load waits for a recent store that it overlaps, even in lanes that neither uses. So rows go in turns,
// each turn taking those that are whole vectors apart.
template <class T>
void add_overlapping(int64_t rows, int64_t columns, Matrix<const T> from, Matrix<T> to, int64_t count,
                     int64_t from_step, int64_t to_step) {
  const int64_t turns =
      std::min(rows, ceil_div(std::min(round_up(columns, lanes<T>), 2 * lanes<T>), to.row_stride));
  const int64_t from_jump = turns * from.row_stride, to_jump = turns * to.row_stride;
  for (int64_t turn = 0; turn < turns; ++turn) {
    for (int64_t j = 0; j < columns; j += lanes<T>) {
      const int64_t width = std::min(lanes<T>, columns - j);
      for (int64_t matrix = 0; matrix < count; ++matrix) {
        const T* source = from.data + matrix * from_step + turn * from.row_stride + j;
        T* target = to.data + matrix * to_step + turn * to.row_stride + j;
        for (int64_t i = turn; i < rows; i += turns, source += from_jump, target += to_jump) {
          store_first(hn::Add(load_first(target, width), load_first(source, width)), target, width);
        }
      }
    }
  }
}

template <class T>
void fill_table(const T** table, int64_t count, const T* first, int64_t step) {
  for (int64_t i = 0; i < count; ++i) table[i] = first + i * step;
}

template <class T>
bool all_finite(int64_t rows, int64_t columns, const Stored<const T>& values) {
  if (runs_down(values)) return all_finite(columns, rows, values.transposed());
  if (!values.has_rows() && rows > 0 && columns > 0) {
    bool is_finite = true;
    for_each_block<T>(rows, columns, [&](Range down, Range across, Matrix<T> block) {
      copy<T>(down.size(), across.size(), values.at(down.begin, across.begin), block);
      is_finite &= all_finite<T>(down.size(), across.size(), block);
    });
    return is_finite;
  }
  // A finite number less itself has no bits set, and any other gives NaN.
  Vector<T> bits = splat(T{0});
  for_each_vector<T>(rows, columns,
                     [&bits, matrix = values.matrix()](int64_t i, int64_t j, int64_t count) HWY_ATTR {
                       const Vector<T> some = load_first(matrix.at(i, 0).data + j, count);
                       bits = hn::Or(bits, hn::Sub(some, some));
                     });
  return hn::AllTrue(Tag<T>(), hn::Eq(bits, splat(T{0})));
}

template <class T>
constexpr Moves<T> moves = {copy<T>,       pack<T>,      blend<T>, scale<T>, activate<T>, add_overlapping<T>,
                            fill_table<T>, all_finite<T>};

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

template <class T>
const Moves<T>& moves_for(Simd simd) {
  return *ANYDNN_FOR_SIMD(simd, moves<T>);
}

template const Moves<float>& moves_for(Simd);
template const Moves<double>& moves_for(Simd);

}  // namespace anydnn::cpu
#endif
