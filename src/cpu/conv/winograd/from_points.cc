// The transforms back to outputs and to filter gradients.

#include <algorithm>

#include "cpu/conv/winograd/transforms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/winograd/from_points.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/conv/winograd/transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

template <class T, const Transform& t>
HWY_FLATTEN void down(const T* points, int64_t point_stride, int64_t columns, int64_t vectors, T* buffer) {
  const int64_t row_stride = columns * point_stride;
  for (int64_t column = 0; column < columns; ++column, points += point_stride, buffer += in_buffer<T>(0, 1)) {
    ANYDNN_ROLLED
    for (int64_t c = 0; c < vectors * lanes<T>; c += lanes<T>) {
      transform<T, t>([&](int i) HWY_ATTR { return load(points + i * row_stride + c); },
                      [&](int i, Vector<T> value)
                          HWY_ATTR { store(value, buffer + in_buffer<T>(i, 0) + c); });
    }
  }
}

// The affine's arrays start at `first_channel`.
template <class T, const Transform& t>
HWY_FLATTEN void across(const T* buffer, int64_t rows, int64_t vectors, T* const* patch,
                        int64_t first_channel, const Affine<T>& affine, T beta) {
  constexpr int side = t.second.rows;
  const auto [alpha, gains, bias] = affine;
  for (int64_t row = 0; row < rows; ++row, buffer += in_buffer<T>(1, 0), patch += side) {
    T* pixels[side];
    ANYDNN_UNROLLED
    for (int j = 0; j < side; ++j) pixels[j] = patch[j] + first_channel;
    ANYDNN_ROLLED
    for (int64_t c = 0; c < vectors * lanes<T>; c += lanes<T>) {
      const Vector<T> gain = gains != nullptr ? load(gains + c) : splat(alpha),
                      shift = bias != nullptr ? load(bias + c) : splat(T{0});
      Vector<T> values[side];
      transform<T, t>([&buffer, c](int j) HWY_ATTR { return load(buffer + in_buffer<T>(0, j) + c); },
                      [&](int j, Vector<T> value) HWY_ATTR { values[j] = hn::MulAdd(gain, value, shift); });
      if (beta != 0) {
        ANYDNN_UNROLLED
        for (int j = 0; j < side; ++j) values[j] = hn::MulAdd(splat(beta), load(pixels[j] + c), values[j]);
      }
      ANYDNN_UNROLLED
      for (int j = 0; j < side; ++j) store(values[j], pixels[j] + c);
    }
  }
}

template <class T>
void run(const winograd::FromPoints<T>& passes, const T* points, int64_t point_stride, T* const* patch,
         int64_t channels, const Affine<T>& affine, T beta) {
  HWY_ALIGN T buffer[in_buffer<T>(winograd::max_side, 0)];
  const int64_t rows = passes.height->outputs;
  for (int64_t first = 0; first < channels; first += round_vectors * lanes<T>) {
    const int64_t count = std::min(round_vectors * lanes<T>, channels - first), whole = count / lanes<T>;
    passes.height->down(points + first, point_stride, passes.width->inputs, ceil_div(count, lanes<T>),
                        buffer);
    if (whole > 0) passes.width->across(buffer, rows, whole, patch, first, affine.from(first), beta);
    // A ragged end goes through whole vectors here, once, so that no pass needs a second form.
    if (const int64_t rest = count % lanes<T>; rest > 0) {
      HWY_ALIGN T filled[winograd::max_points][lanes<T>];
      T* pixels[winograd::max_points];
      const int64_t last = first + count - rest, size = rows * passes.width->outputs;
      for (int64_t i = 0; i < size; ++i) pixels[i] = filled[i];
      passes.width->across(buffer + whole * lanes<T>, rows, 1, pixels, 0, affine.from(last), 0);
      for (int64_t i = 0; i < size; ++i) store_blended(load(filled[i]), beta, patch[i] + last, rest);
    }
  }
}

template <class T>
struct Passes {
  template <const Transform& t>
  static constexpr winograd::FromPointsPass<T> pass = {t.first.columns, t.second.rows, down<T, t>,
                                                       across<T, t>};

  template <int tile, int taps>
  static constexpr std::array of = {pass<Matrices<tile, taps>::output>,
                                    pass<Matrices<tile, taps>::filter_gradient>};
};

template <class T>
winograd::TransformsFromPoints<T> from_points(Method height, Method width) {
  const auto both = [&](size_t kind) {
    return winograd::FromPoints<T>{&passes_for<Passes<T>>(height)[kind], &passes_for<Passes<T>>(width)[kind],
                                   run<T>};
  };
  return {both(0), both(1)};
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu::winograd {

template <class T>
TransformsFromPoints<T> transforms_from_points(Simd simd, Method height, Method width) {
  return ANYDNN_FOR_SIMD(simd, from_points<T>)(height, width);
}

template TransformsFromPoints<float> transforms_from_points(Simd, Method, Method);
template TransformsFromPoints<double> transforms_from_points(Simd, Method, Method);

}  // namespace anydnn::cpu::winograd
#endif
