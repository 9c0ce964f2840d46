// The transforms of inputs, filters and output gradients.

#include <algorithm>

#include "cpu/conv/winograd/transforms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/winograd/to_points.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/conv/winograd/measure-inl.h"
#include "cpu/conv/winograd/transform-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

template <class T, const Transform& t>
HWY_FLATTEN void down(const T* const* patch, int64_t columns, int64_t first_channel, int64_t vectors,
                      T* buffer) {
  for (int64_t column = 0; column < columns; ++column) {
    const T* pixels[t.first.columns];
    ANYDNN_UNROLLED
    for (int i = 0; i < t.first.columns; ++i) pixels[i] = patch[i * columns + column];
    T* to = buffer + in_buffer<T>(0, column);
    ANYDNN_ROLLED
    for (int64_t c = first_channel; c < first_channel + vectors * lanes<T>; c += lanes<T>, to += lanes<T>) {
      transform<T, t>([&](int i) HWY_ATTR { return load(pixels[i] + c); },
                      [&](int i, Vector<T> value) HWY_ATTR { store(value, to + in_buffer<T>(i, 0)); });
    }
  }
}

template <class T, const Transform& t>
HWY_FLATTEN void across(const T* buffer, int64_t rows, int64_t vectors, T* points, int64_t point_stride) {
  for (int64_t row = 0; row < rows;
       ++row, buffer += in_buffer<T>(1, 0), points += t.second.rows * point_stride) {
    ANYDNN_ROLLED
    for (int64_t c = 0; c < vectors * lanes<T>; c += lanes<T>) {
      transform<T, t>([&](int j) HWY_ATTR { return load(buffer + in_buffer<T>(0, j) + c); },
                      [&](int j, Vector<T> value) HWY_ATTR { store(value, points + j * point_stride + c); });
    }
  }
}

template <class T>
void run(const winograd::ToPoints<T>& passes, const T* const* patch, Range channels, T* points,
         int64_t point_stride) {
  HWY_ALIGN T buffer[in_buffer<T>(winograd::max_side, 0)];
  const int64_t columns = passes.width->inputs;
  for (int64_t first = channels.begin; first < channels.end;
       first += round_vectors * lanes<T>, points += round_vectors * lanes<T>) {
    const int64_t count = std::min(round_vectors * lanes<T>, channels.end - first), whole = count / lanes<T>;
    if (whole > 0) passes.height->down(patch, columns, first, whole, buffer);
    // A ragged end is filled up with zeros here, once, so that no pass needs a second form.
    if (const int64_t rest = count % lanes<T>; rest > 0) {
      HWY_ALIGN T filled[winograd::max_points][lanes<T>];
      const T* pixels[winograd::max_points];
      for (int64_t i = 0; i < passes.height->inputs * columns; ++i) {
        store(load_first(patch[i] + first + count - rest, rest), filled[i]);
        pixels[i] = filled[i];
      }
      passes.height->down(pixels, columns, 0, 1, buffer + whole * lanes<T>);
    }
    passes.width->across(buffer, passes.height->outputs, ceil_div(count, lanes<T>), points, point_stride);
  }
}

template <class T>
struct Passes {
  template <const Transform& t>
  static constexpr winograd::ToPointsPass<T> pass = {t.first.columns, t.second.rows, down<T, t>,
                                                     across<T, t>};

  // The input's transform depends only on the number of points.
  template <int tile, int taps>
  static constexpr std::array of = {
      pass<Matrices<(taps > 1 ? tile + taps - 2 : 1), (taps > 1 ? 2 : 1)>::input>,
      pass<Matrices<tile, taps>::filter>, pass<Matrices<tile, taps>::output_gradient>};
};

template <class T>
winograd::TransformsToPoints<T> to_points(Method height, Method width) {
  const auto both = [&](size_t kind) {
    return winograd::ToPoints<T>{&passes_for<Passes<T>>(height)[kind], &passes_for<Passes<T>>(width)[kind],
                                 run<T>};
  };
  return {both(0), both(1), both(2), measure<T>};
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu::winograd {

template <class T>
TransformsToPoints<T> transforms_to_points(Simd simd, Method height, Method width) {
  return ANYDNN_FOR_SIMD(simd, to_points<T>)(height, width);
}

template TransformsToPoints<float> transforms_to_points(Simd, Method, Method);
template TransformsToPoints<double> transforms_to_points(Simd, Method, Method);

}  // namespace anydnn::cpu::winograd
#endif
