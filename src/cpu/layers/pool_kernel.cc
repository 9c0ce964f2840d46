// Pooling with a vector across planes, so that every lane has the same window and edges need no masks.

#include "cpu/layers/pool_kernel.h"

#include <limits>

#include "cpu/gemm/fetcher.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/pool_kernel.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

template <class Visit>
HWY_INLINE void for_each_pixel(const Box& box, const Visit& visit) {
  for (int64_t d = box[0].begin; d < box[0].end; ++d) {
    for (int64_t h = box[1].begin; h < box[1].end; ++h) {
      for (int64_t w = box[2].begin; w < box[2].end; ++w) visit(d, h, w);
    }
  }
}

HWY_INLINE bool contains(Range range, int64_t index) { return index >= range.begin && index < range.end; }

// The arithmetic on `count` vectors of planes from `first` on, which stay in registers over a window.
// The first `done` lanes belong to the previous strip as well.
template <class D, size_t count>
struct Strip {
  using T = hn::TFromD<D>;
  using V = hn::Vec<D>;
  using Vectors = std::array<V, count>;
  static constexpr auto width = static_cast<int64_t>(hn::MaxLanes(D()));

  int64_t first, done = 0;

  HWY_INLINE static Vectors all(T value) {
    Vectors values;
    ANYDNN_UNROLLED
    for (size_t i = 0; i < count; ++i) values[i] = hn::Set(D(), value);
    return values;
  }

  // Only wide strips work on the tensors themselves.
  HWY_INLINE void fetch_ahead(const T* pixel, size_t i) const {
    if (count > 1) prefetch_ahead(pixel + first + i * width, 1024);
  }

  HWY_INLINE V read(const T* pixel, size_t i) const {
    fetch_ahead(pixel, i);
    return hn::LoadU(D(), pixel + first + i * width);
  }

  HWY_INLINE Vectors scaled(const T* pixel, T factor) const {
    Vectors values;
    ANYDNN_UNROLLED
    for (size_t i = 0; i < count; ++i) values[i] = read(pixel, i) * hn::Set(D(), factor);
    return values;
  }

  // pixel = values + keep * pixel
  HWY_INLINE void write(Vectors values, T keep, T* pixel) const {
    if (keep != 0) {
      ANYDNN_UNROLLED
      for (size_t i = 0; i < count; ++i) {
        const V old = read(pixel, i);
        values[i] = hn::MulAdd(hn::Set(D(), keep), old, values[i]);
        if (count == 1)
          values[i] = hn::IfThenElse(hn::FirstN(D(), static_cast<size_t>(done)), old, values[i]);
      }
    }
    ANYDNN_UNROLLED
    for (size_t i = 0; i < count; ++i) {
      fetch_ahead(pixel, i);
      hn::StoreU(values[i], D(), pixel + first + i * width);
    }
  }

  HWY_INLINE Vectors maximum(const Pixels<T>& x, const Box& window) const {
    Vectors best = all(-std::numeric_limits<T>::infinity());
    for_each_pixel(window, [&](int64_t d, int64_t h, int64_t w) HWY_ATTR {
      ANYDNN_UNROLLED
      for (size_t i = 0; i < count; ++i) {
        const V value = read(x.at(d, h, w), i);
        best[i] = hn::IfThenElse(hn::Or(value > best[i], hn::IsNaN(value)), value, best[i]);
      }
    });
    return best;
  }

  // In blocks, each starting with what rounding lost of the one before, so that any window is accurate.
  HWY_INLINE Vectors sum(const Pixels<T>& x, const Box& window) const {
    constexpr int block = 64;
    Vectors total = all(0), part = all(0);
    int terms = 0;
    for_each_pixel(window, [&](int64_t d, int64_t h, int64_t w) HWY_ATTR {
      ANYDNN_UNROLLED
      for (size_t i = 0; i < count; ++i) part[i] = part[i] + read(x.at(d, h, w), i);
      if (++terms % block != 0) return;
      ANYDNN_UNROLLED
      for (size_t i = 0; i < count; ++i) {
        const V next = total[i] + part[i];
        part[i] = hn::IfThenElseZero(hn::IsFinite(next), part[i] - (next - total[i]));
        total[i] = next;
      }
    });
    ANYDNN_UNROLLED
    for (size_t i = 0; i < count; ++i) total[i] = total[i] + part[i];
    return total;
  }

  // The first pixel that equals the maximum takes the gradient, and leaves zero for the rest.
  HWY_INLINE void give_to_winner(const PoolBlock<T>& block, const Box& window, Vectors left, T keep) const {
    Vectors best = maximum(block.x, window);
    for_each_pixel(window, [&](int64_t d, int64_t h, int64_t w) HWY_ATTR {
      Vectors taken;
      ANYDNN_UNROLLED
      for (size_t i = 0; i < count; ++i) {
        const V value = read(block.x.at(d, h, w), i);
        const auto wins = hn::Or(value == best[i], hn::IsNaN(value));
        taken[i] = hn::IfThenElseZero(wins, left[i]);
        left[i] = hn::IfThenZeroElse(wins, left[i]);
      }
      if (contains(block.owned[0], d) && contains(block.owned[1], h) && contains(block.owned[2], w)) {
        write(taken, keep, block.dx.at(d, h, w));
      }
    });
  }

  HWY_INLINE void give_to_all(const PoolBlock<T>& block, Box window, const Vectors& share, T keep) const {
    for (size_t a = 0; a < 3; ++a) {
      window[a] = {std::max(window[a].begin, block.owned[a].begin),
                   std::min(window[a].end, block.owned[a].end)};
    }
    for_each_pixel(
        window, [&](int64_t d, int64_t h, int64_t w) HWY_ATTR { write(share, keep, block.dx.at(d, h, w)); });
  }
};

template <class D, class Visit>
HWY_INLINE void for_each_strip(int64_t planes, const Visit& visit) {
  constexpr int64_t width = Strip<D, 1>::width;
  int64_t first = 0;
  if constexpr (width > 1) {
    for (; first + 4 * width <= planes; first += 4 * width) visit(Strip<D, 4>{first});
  }
  for (; first < planes; first += width) {
    const int64_t start = std::min(first, planes - width);
    visit(Strip<D, 1>{start, first - start});
  }
}

// Calls visit(strip, window, pixel of y, factor); the factor is alpha over the window's divisor.
template <class D, class T, class Visit>
HWY_INLINE void for_each_window(const PoolShape& shape, const PoolBlock<T>& block, const Visit& visit) {
  const auto& [depth, height, width] = shape.axes;
  const int64_t volume = shape.kind == PoolKind::max ? 1 : depth.window * height.window * width.window;
  const T usual_factor = block.alpha / static_cast<T>(volume);
  for (int64_t d = block.outputs[0].begin; d < block.outputs[0].end; ++d) {
    for (int64_t h = block.outputs[1].begin; h < block.outputs[1].end; ++h) {
      for (int64_t w = block.outputs[2].begin; w < block.outputs[2].end; ++w) {
        const Box window{depth.under({d, d + 1}), height.under({h, h + 1}), width.under({w, w + 1})};
        const T factor =
            shape.kind != PoolKind::average_exclude_padding
                ? usual_factor
                : block.alpha / static_cast<T>(window[0].size() * window[1].size() * window[2].size());
        T* const y = block.y.at(d, h, w);
        for_each_strip<D>(block.planes, [&](auto strip) HWY_ATTR { visit(strip, window, y, factor); });
      }
    }
  }
}

// These two take copies, which the stores cannot alias.
template <class D, class T>
HWY_FLATTEN void forward(const PoolShape shape, const PoolBlock<T> block) {
  for_each_window<D>(shape, block, [&](auto strip, const Box& window, T* y, T factor) HWY_ATTR {
    auto values = shape.kind == PoolKind::max ? strip.maximum(block.x, window) : strip.sum(block.x, window);
    for (size_t i = 0; i < values.size(); ++i) values[i] = values[i] * hn::Set(D(), factor);
    strip.write(values, block.beta, y);
  });
}

// Windows add to dx in row-major order, however it is cut into blocks.
template <class D, class T>
HWY_FLATTEN void backward(const PoolShape shape, const PoolBlock<T> block) {
  const bool partitions = std::ranges::all_of(shape.axes, &PoolAxis::partitions);
  if (!partitions && block.beta != 1) {
    for_each_pixel(block.owned, [&](int64_t d, int64_t h, int64_t w) HWY_ATTR {
      for_each_strip<D>(block.planes, [&](auto strip) HWY_ATTR {
        strip.write(strip.all(0), block.beta, block.dx.at(d, h, w));
      });
    });
  }
  const T keep = partitions ? block.beta : 1;
  for_each_window<D>(shape, block, [&](auto strip, const Box& window, const T* dy, T factor) HWY_ATTR {
    if (shape.kind == PoolKind::max)
      return strip.give_to_winner(block, window, strip.scaled(dy, factor), keep);
    strip.give_to_all(block, window, strip.scaled(dy, factor), keep);
  });
}

template <class T>
void run(const PoolShape& shape, const PoolBlock<T>& block) {
  using OneLane = hn::CappedTag<T, 1>;
  const bool single = block.planes == 1;
  if (shape.pass == Pass::forward)
    return single ? forward<OneLane>(shape, block) : forward<Tag<T>>(shape, block);
  single ? backward<OneLane>(shape, block) : backward<Tag<T>>(shape, block);
}

template <class T>
PoolKernel<T> kernel() {
  return {lanes<T>, run<T>};
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

template <class T>
PoolKernel<T> pool_kernel(Simd simd) {
  return ANYDNN_FOR_SIMD(simd, kernel<T>)();
}

template PoolKernel<float> pool_kernel(Simd);
template PoolKernel<double> pool_kernel(Simd);

}  // namespace anydnn::cpu
#endif
