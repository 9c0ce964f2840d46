// The step that every norm which takes statistics begins with. Included once per target.
#if defined(ANYDNN_NORM_MOMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef ANYDNN_NORM_MOMENTS_INL_H
#undef ANYDNN_NORM_MOMENTS_INL_H
#else
#define ANYDNN_NORM_MOMENTS_INL_H
#endif

#include "cpu/layers/reduced-inl.h"
#include "math/moments.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {

using Moments = math::Moments<double>;

// Makes each total the Moments of the first operand. It uses the first coefficient meanwhile.
template <class T>
class MomentSums : public ChannelJob<T> {
 public:
  void reduce(const Tile<T>& tile, const Channels<T>& state) const final {
    const int64_t channels = state.count_in(tile);
    const auto depth = static_cast<double>(state.depth_of(tile));
    const auto deviation = [](const auto& at) HWY_ATTR { return at.operand(0) - at.coefficient(0); };

    // The first value is a good enough pivot for a few. Many are in L1, and get their mean.
    T* const pivots = state.coefficients[0];
    const int64_t step = state.orientation == Orientation::along ? tile.row_strides[0] : 1;
    for (int64_t c = 0; c < channels; ++c) pivots[c] = tile.data[0][c * step];
    if (depth > max_tile_rows) {
      const Reduced<T, 1> sums(tile, state,
                               [=](const auto& at) HWY_ATTR { return std::array{deviation(at)}; });
      for (int64_t c = 0; c < channels; ++c) pivots[c] += sums[0][c] * static_cast<T>(1 / depth);
    }

    const Reduced<T, 2> sums(tile, state, [=](const auto& at) HWY_ATTR {
      return std::array{deviation(at), deviation(at) * deviation(at)};
    });
    const Totals totals = state;
    for (int64_t c = 0; c < channels; ++c)
      set(totals, c,
          math::merge(moments_of(totals, c),
                      math::moments_about<double>(pivots[c], depth, sums[0][c], sums[1][c])));
  }

  void merge(int64_t channels, const Totals& from, const Totals& to) const final {
    for (int64_t c = 0; c < channels; ++c) {
      if (from.counts[c] > 0) set(to, c, math::merge(moments_of(to, c), moments_of(from, c)));
    }
  }

 protected:
  ~MomentSums() = default;

  static Moments moments_of(const Totals& totals, int64_t c) {
    return {totals.counts[c], totals.firsts[c], totals.seconds[c]};
  }

 private:
  static void set(const Totals& totals, int64_t c, const Moments& moments) {
    totals.counts[c] = moments.count;
    totals.firsts[c] = moments.mean;
    totals.seconds[c] = moments.squares;
  }
};

}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
