// Softmax on the reduction engine, whose "channels" are here the positions.
//
// The forward pass finds the maximum and the sum of exponentials together, rescaling the sum whenever the
// maximum grows (Milakov and Gimelshein, 2018), and then writes y. It needs no copy of a row, however long.

#include <cmath>
#include <tuple>

#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/softmax.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "cpu/layers/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

// A total's first is the maximum, and its second the sum of exp(x - maximum).
template <class T>
class Forward final : public ChannelJob<T> {
 public:
  explicit Forward(const Call& call) : call_(call) {}

  ChannelOperands operands() const {
    return {.tensors = {&call_.tensors[0], &call_.tensors[1]},
            .in_reduce = {Use::read},
            .in_apply = {Use::read, blended(call_.scalars.beta)}};
  }

  void reduce(const Tile<T>& tile, Columns<T>& columns) const override {
    const int64_t used = columns.used_by(tile);
    T* const maxima = columns.coefficients[maximum];
    std::copy_n(Reduced<T, Elements, Largest>(tile, columns)[0], used, maxima);
    const Reduced<T, Exponentials> sums(tile, columns);
    for (int64_t j = 0; j < used; ++j) {
      const Total part{columns.depth_of(tile), maxima[j], sums[0][j]};
      columns.set_total(j, columns.counts[j] == 0 ? part : merge(columns.total(j), part));
    }
  }

  Total merge(const Total& a, const Total& b) const override {
    const auto& [low, high] = a.first < b.first ? std::tie(a, b) : std::tie(b, a);
    return {a.count + b.count, high.first, high.second + low.second * std::exp(low.first - high.first)};
  }

  void finish(int64_t /*position*/, const Total& total, Coefficients<T>& coefficients) const override {
    coefficients = {static_cast<T>(total.first), static_cast<T>(1 / total.second)};
  }

  void apply(const Tile<T>& tile, const Columns<T>& columns) const override {
    map_tile(tile, columns, blend_into<T>(y, call_.scalars), Shares());
  }

 private:
  enum : size_t { x, y };
  enum : size_t { maximum, inverse_sum };

  // Highway's Exp turns NaN into 0.
  HWY_INLINE static Vector<T> exponential(const auto& at) {
    const Vector<T> power = at.operand(x) - at.coefficient(maximum);
    return hn::IfThenElse(hn::IsNaN(power), power, hn::Exp(Tag<T>(), power));
  }

  struct Elements {
    HWY_INLINE auto operator()(const auto& at) const { return std::array{at.operand(x)}; }
  };
  struct Exponentials {
    HWY_INLINE auto operator()(const auto& at) const { return std::array{exponential(at)}; }
  };
  struct Shares {
    HWY_INLINE auto operator()(const auto& at) const { return exponential(at) * at.coefficient(inverse_sum); }
  };

  const Call& call_;
};

// dx = y * (dy - sum(y * dy))
template <class T>
class Backward final : public ChannelJob<T> {
 public:
  explicit Backward(const Call& call) : call_(call) {}

  ChannelOperands operands() const {
    return {.tensors = {&call_.tensors[0], &call_.tensors[1], &call_.tensors[2]},
            .in_reduce = {Use::read, Use::read},
            .in_apply = {Use::read, Use::read, blended(call_.scalars.beta)}};
  }

  void reduce(const Tile<T>& tile, Columns<T>& columns) const override {
    Reduced<T, Products>(tile, columns).add_to(tile, columns);
  }

  void finish(int64_t /*position*/, const Total& total, Coefficients<T>& coefficients) const override {
    coefficients[sum] = static_cast<T>(total.first);
  }

  void apply(const Tile<T>& tile, const Columns<T>& columns) const override {
    map_tile(tile, columns, blend_into<T>(dx, call_.scalars), Gradient());
  }

 private:
  enum : size_t { y, dy, dx };
  enum : size_t { sum };

  struct Products {
    HWY_INLINE auto operator()(const auto& at) const { return std::array{at.operand(y) * at.operand(dy)}; }
  };
  struct Gradient {
    HWY_INLINE auto operator()(const auto& at) const {
      return at.operand(y) * (at.operand(dy) - at.coefficient(sum));
    }
  };

  const Call& call_;
};

Offer offer(const Request& request, const Machine& machine) {
  const ChannelEngine engine(request, ReduceOver::axis_1);
  const bool forward = request.problem.pass == Pass::forward;
  return offer_for_type(std::get<Softmax>(request.problem.operation).dtype, [&]<class T>(T) {
    const auto run = [engine, forward](const Call& call) {
      const auto perform = [&](const auto& job) { engine.run<T>(call, job.operands(), job); };
      forward ? perform(Forward<T>(call)) : perform(Backward<T>(call));
    };
    return Offer{.seconds = seconds_to_stream(request, machine, 5),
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
