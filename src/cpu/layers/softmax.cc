// Softmax on the reduction engine, whose "channels" are here the positions.
//
// The forward pass finds the maximum and the sum of exponentials together, rescaling the sum whenever the
// maximum grows (Milakov and Gimelshein, 2018), and then writes y. It needs no copy of a row, however long.

#include <cmath>

#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/softmax.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/layers/reduced-inl.h"
#include "cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

Grouping grouping_of(const Softmax& softmax, const Tensor& tensor) {
  return Grouping::in_memory_order(tensor, softmax.whole_samples ? Axes::range(0, 1) : ~Axes::range(1, 2));
}

// A total's first is the maximum, and its second the sum of exp(x - maximum).
template <class T>
class Forward final : public ChannelJob<T> {
 public:
  Forward(bool takes_log, const Call& call) : takes_log_(takes_log), call_(call) {}

  ChannelOperands operands() const {
    return {{{&call_.tensors[0], &call_.tensors[1]}}, {Use::read}, {Use::read, blended(call_.scalars.beta)}};
  }

  void reduce(const Tile<T>& tile, const Channels<T>& state) const override {
    const int64_t channels = state.count_in(tile);
    const Reduced<T, 1, Largest> largest(tile, state,
                                         [](const auto& at) HWY_ATTR { return std::array{at.operand(x)}; });
    // A finite one, so that a tile of minus infinities adds nothing.
    T* const maxima = state.coefficients[maximum];
    for (int64_t c = 0; c < channels; ++c)
      maxima[c] = std::max(std::numeric_limits<T>::lowest(), largest[0][c]);
    const Reduced<T, 1> sums(tile, state,
                             [](const auto& at) HWY_ATTR { return std::array{exponential(lowered(at))}; });
    for (int64_t c = 0; c < channels; ++c) include(maxima[c], sums[0][c], state.from(c));
  }

  void merge(int64_t channels, const Totals& from, const Totals& to) const override {
    for (int64_t c = 0; c < channels; ++c) {
      if (from.counts[c] > 0) include(from.firsts[c], from.seconds[c], to.from(c));
    }
  }

  void finish(Range team, const Channels<T>& state) const override {
    T *const maxima = state.coefficients[maximum], *const factors = state.coefficients[factor];
    for (int64_t c = 0; c < team.size(); ++c) {
      maxima[c] = static_cast<T>(state.firsts[c]);
      factors[c] = static_cast<T>(state.seconds[c]);
    }
    for (int64_t c = 0; c < team.size(); c += lanes<T>)
      store(takes_log_ ? logarithm(load(factors + c)) : splat(T{1}) / load(factors + c), factors + c);
  }

  void apply(const Tile<T>& tile, const Channels<T>& state) const override {
    map_tile(tile, state, [takes_log = takes_log_, blend = Blend<T>(call_.scalars)](const auto& at) HWY_ATTR {
      at.write(y,
               takes_log ? lowered(at) - at.coefficient(factor)
                         : exponential(lowered(at)) * at.coefficient(factor),
               blend);
    });
  }

 private:
  enum : size_t { x, y };
  enum : size_t { maximum, factor };

  template <class At>
  HWY_INLINE static Vector<T> lowered(const At& at) {
    return at.operand(x) - at.coefficient(maximum);
  }

  static void include(double largest, double sum, const Totals& to) {
    if (std::exchange(*to.counts, 1) > 0) {
      if (largest < *to.firsts) std::swap(largest, *to.firsts), std::swap(sum, *to.seconds);
      sum += *to.seconds * std::exp(*to.firsts - largest);
    }
    *to.firsts = largest;
    *to.seconds = sum;
  }

  bool takes_log_;
  const Call& call_;
};

// dx = y * (dy - sum(y * dy)), or for the logarithm dy - exp(y) * sum(dy)
template <class T>
class Backward final : public ChannelJob<T> {
 public:
  Backward(bool takes_log, const Call& call) : takes_log_(takes_log), call_(call) {}

  ChannelOperands operands() const {
    return {{{&call_.tensors[0], &call_.tensors[1], &call_.tensors[2]}},
            {takes_log_ ? Use::none : Use::read, Use::read},
            {Use::read, Use::read, blended(call_.scalars.beta)}};
  }

  void reduce(const Tile<T>& tile, const Channels<T>& state) const override {
    const auto term = [takes_log = takes_log_](const auto& at) HWY_ATTR {
      return std::array{takes_log ? at.operand(dy) : at.operand(y) * at.operand(dy)};
    };
    Reduced<T, 1>(tile, state, term).add_to(tile, state);
  }

  void finish(Range team, const Channels<T>& state) const override {
    for (int64_t c = 0; c < team.size(); ++c) state.coefficients[sum][c] = static_cast<T>(state.firsts[c]);
  }

  void apply(const Tile<T>& tile, const Channels<T>& state) const override {
    map_tile(tile, state, [takes_log = takes_log_, blend = Blend<T>(call_.scalars)](const auto& at) HWY_ATTR {
      at.write(dx,
               takes_log ? hn::NegMulAdd(exponential(at.operand(y)), at.coefficient(sum), at.operand(dy))
                         : at.operand(y) * (at.operand(dy) - at.coefficient(sum)),
               blend);
    });
  }

 private:
  enum : size_t { y, dy, dx };
  enum : size_t { sum };

  bool takes_log_;
  const Call& call_;
};

Offer offer(const Request& request, const Machine& machine) {
  const auto& softmax = std::get<Softmax>(request.problem.operation);
  const bool is_forward = request.problem.pass == Pass::forward;
  const Tensor usual = usual_tensor(softmax.x, softmax.layout, softmax.dtype);
  return with_compute_type(softmax.dtype, [&]<class T>(T) {
    const ChannelEngine<T> engine(machine, usual, grouping_of(softmax, usual), is_forward ? 2 : 3,
                                  workspace_budget(request));
    const auto run = [=](const Call& call) {
      const auto perform = [&](const auto& job) {
        engine.run(call, job.operands(), grouping_of(softmax, call.tensors[0]), job);
      };
      is_forward ? perform(Forward<T>(softmax.log, call)) : perform(Backward<T>(softmax.log, call));
    };
    return Offer{.seconds = seconds_to_stream(request, machine),
                 .workspace_bytes = engine.workspace_bytes(),
                 .run = run};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_softmax(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
