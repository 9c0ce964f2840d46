#include "cpu/conv/depthwise/kernels.h"

#include "cpu/gemm/fetcher.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/conv/depthwise/kernels.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

using depthwise::Segment;
using depthwise::Slide;

// Calls visit(output, tap, input) for each product of a segment.
template <class T, bool shares_input, int width, int taps, class Visit>
HWY_INLINE void for_each_product(const T* const* pixels, int64_t offset, const Visit& visit) {
  // Or the compiler keeps a pointer to each entry, and runs out of registers.
  asm volatile("" : "+r"(pixels), "+r"(offset));
  ANYDNN_UNROLLED
  for (int j = 0; j < width + taps - 1; ++j) {
    const Vector<T> input = shares_input ? splat(pixels[j][offset]) : load(pixels[j] + offset);
    ANYDNN_UNROLLED
    for (int k = 0; k < taps; ++k) {
      if (j - k >= 0 && j - k < width) visit(j - k, k, input);
    }
  }
}

template <class Visit>
HWY_INLINE void with_taps(int64_t taps, const Visit& visit) {
  if (taps == 3) return visit.template operator()<3>();
  if (taps == 4) return visit.template operator()<4>();
  taps == 2 ? visit.template operator()<2>() : visit.template operator()<1>();
}

// The first of some tiles that lie one below the other.
template <class T>
struct Tile {
  const T* const* table;
  int64_t input_lane;
  T *weights, *output;
};

template <class T, bool shares_input, int width>
HWY_INLINE void correlate_tiles(const Slide<T>& s, Tile<T> tile, int64_t lines, const Affine<T>& affine) {
  // Usually there is no gain, and the sums can start from the bias.
  const bool scales = affine.gains != nullptr || affine.alpha != 1;
  const Vector<T> bias = affine.bias != nullptr ? load(affine.bias) : splat(T{0}),
                  start = scales ? splat(T{0}) : bias;
  for (; lines > 0; --lines, tile.table += s.line_step, tile.output += s.output_line_step) {
    if (s.fetcher != nullptr) s.fetcher->advance(width);
    Vector<T> sums[width];
    ANYDNN_UNROLLED
    for (int i = 0; i < width; ++i) sums[i] = start;
    for (const Segment& segment : s.segments) {
      with_taps(segment.taps, [&]<int taps>() HWY_ATTR {
        Vector<T> weights[taps];
        ANYDNN_UNROLLED
        for (int k = 0; k < taps; ++k)
          weights[k] = load(tile.weights + segment.weight_offset + k * segment.weight_step);
        for_each_product<T, shares_input, width, taps>(
            tile.table + segment.place, segment.channel_offset + tile.input_lane,
            [&](int i, int k, Vector<T> input)
                HWY_ATTR { sums[i] = hn::MulAdd(input, weights[k], sums[i]); });
      });
    }

    if (scales) {
      const Vector<T> gain = affine.gains != nullptr ? load(affine.gains) : splat(affine.alpha);
      ANYDNN_UNROLLED
      for (int i = 0; i < width; ++i) sums[i] = hn::MulAdd(sums[i], gain, bias);
    }
    const auto write = [&, step = s.output_step](const auto& put) HWY_ATTR {
      T* to = tile.output;
      ANYDNN_UNROLLED
      for (int i = 0; i < width; ++i, to += step) {
        put(sums[i], to);
        asm volatile("" : "+r"(to));
      }
    };
    if (s.beta != 0) {
      write([beta = splat(s.beta)](Vector<T> sum, T* to)
                HWY_ATTR { store(hn::MulAdd(beta, load(to), sum), to); });
    } else if (can_stream<T>(1) && s.streams) {
      write([](Vector<T> sum, T* to) HWY_ATTR { stream(sum, to); });
    } else {
      write([](Vector<T> sum, T* to) HWY_ATTR { store(sum, to); });
    }
  }
}

// The same products, with the outputs given and the weights summed.
template <class T, bool shares_input, int width>
HWY_INLINE void add_gradient_of_tiles(const Slide<T>& s, Tile<T> tile, int64_t lines) {
  for (; lines > 0; --lines, tile.table += s.line_step, tile.output += s.output_line_step) {
    if (s.fetcher != nullptr) s.fetcher->advance(width);
    Vector<T> outputs[width];
    const T* from = tile.output;
    ANYDNN_UNROLLED
    for (int i = 0; i < width; ++i, from += s.output_step) {
      outputs[i] = load(from);
      asm volatile("" : "+r"(from));
    }
    for (const Segment& segment : s.segments) {
      with_taps(segment.taps, [&]<int taps>() HWY_ATTR {
        // Two chains for each tap, if there are registers, keep the multipliers busy.
        constexpr int chains = vector_registers >= 32 && width > 1 ? 2 : 1;
        Vector<T> sums[taps][chains];
        T* const weights = tile.weights + segment.weight_offset;
        const int64_t step = segment.weight_step;
        for_each_product<T, shares_input, width, taps>(
            tile.table + segment.place, segment.channel_offset + tile.input_lane,
            [&](int i, int k, Vector<T> input) HWY_ATTR {
              sums[k][i % chains] = i < chains ? hn::Mul(input, outputs[i])
                                               : hn::MulAdd(input, outputs[i], sums[k][i % chains]);
            });
        ANYDNN_UNROLLED
        for (int k = 0; k < taps; ++k) {
          store(hn::Add(load(weights + k * step),
                        chains > 1 ? hn::Add(sums[k][0], sums[k][chains - 1]) : sums[k][0]),
                weights + k * step);
        }
      });
    }
  }
}

// The outputs of a group share their inputs, so they take turns on each line.
template <class T, bool is_gradient, bool shares_input, int width>
HWY_NOINLINE HWY_FLATTEN void run_column(const Slide<T>& s, int64_t first) {
  const int64_t lines = s.channels > 1 ? 1 : s.lines;
  for (int64_t vector = 0; vector < s.vectors; ++vector) {
    const int64_t lane = vector * lanes<T> - (vector + 1 == s.vectors ? s.overlap : 0);
    for (int64_t line = 0; line < s.lines; line += lines) {
      for (int64_t channel = 0; channel < s.channels; ++channel) {
        const Tile<T> tile{
            s.table + line * s.line_step + first, shares_input ? 0 : lane,
            s.weights + channel * s.weights_channel_step + (is_gradient ? vector * lanes<T> : lane),
            s.output + line * s.output_line_step + first * s.output_step + channel * s.output_channel_step +
                lane};
        is_gradient ? add_gradient_of_tiles<T, shares_input, width>(s, tile, lines)
                    : correlate_tiles<T, shares_input, width>(
                          s, tile, lines, s.affine.from(channel * s.affine_channel_step + lane));
      }
    }
  }
}

// Covers the width exactly, the widest tiles first. Returns their number.
template <class T, bool is_gradient, int... widths>
int64_t run_columns(const Slide<T>& s) {
  int64_t first = 0, columns = 0;
  const auto with = [&]<int width>() HWY_ATTR {
    if constexpr (width + Segment::most_taps + 2 <= vector_registers) {
      // With many segments, narrower tiles keep a line's inputs in L1.
      if (s.channels > 1 && width > 7 && std::ssize(s.segments) > 32) return;
      for (; first + width <= s.width; first += width, ++columns) {
        s.shares_input ? run_column<T, is_gradient, true, width>(s, first)
                       : run_column<T, is_gradient, false, width>(s, first);
      }
    }
  };
  (with.template operator()<widths>(), ...);
  return columns * s.lines;
}

template <class T, bool is_gradient>
int64_t run(const Slide<T>& s) {
  return run_columns<T, is_gradient, 14, 10, 7, 4, 2, 1>(s);
}

template <class T>
void correlate(const Slide<T>& s) {
  run<T, false>(s);
}

template <class T>
constexpr depthwise::Kernels<T> kernels = {correlate<T>, run<T, true>};

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu::depthwise {

template <class T>
const Kernels<T>& kernels_for(Simd simd) {
  return *ANYDNN_FOR_SIMD(simd, kernels<T>);
}

template const Kernels<float>& kernels_for(Simd);
template const Kernels<double>& kernels_for(Simd);

}  // namespace anydnn::cpu::depthwise
#endif
