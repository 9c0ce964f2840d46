// Reduce, and with it a convolution's bias gradient. Each output is a channel of the reduction engine.
//
// Every extreme is found as a largest value: the least as that of -x. A total's first is the result so far,
// and for an extreme its second is the index.

#include <cmath>

#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"
#include "ops/tensor_ops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/reduce.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/layers/reduced-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

bool multiplies(ReduceKind kind) {
  return kind == ReduceKind::product || kind == ReduceKind::product_of_nonzeros;
}

Grouping grouping_of(const Reduce& reduce, const Tensor& x) {
  Axes kept;
  for (int axis = 0; axis < reduce.y.rank(); ++axis) {
    if (reduce.y[axis] != 1) kept = kept | Axes::range(axis, axis + 1);
  }
  Grouping grouping = Grouping::in_memory_order(x, kept);
  if (reduce.indices)
    grouping.position_axes = Grouping::in_logical_order(reduce.y.rank(), kept).position_axes;
  return grouping;
}

// Y is what y is computed in, and T may be wider.
template <class T, class Y>
class Reduction final : public ChannelJob<T> {
 public:
  Reduction(const Reduce& reduce, const Moves<Y>& moves, const Call& call, const Grouping& grouping)
      : kind_(reduce.kind),
        moves_(moves),
        call_(call),
        y_(broadcast(call.tensors[1], reduce.x), grouping),
        indices_(broadcast(call.tensors[2], reduce.x), grouping) {}

  void reduce(const Tile<T>& tile, const Channels<T>& state) const override {
    // Each term is x, its magnitude or its negative.
    const T cleared = kind_ == ReduceKind::norm1 || kind_ == ReduceKind::max_abs ? T{-0.0} : T{0},
            flipped = kind_ == ReduceKind::min ? T{-0.0} : T{0};
    const auto term = [=](const auto& at) HWY_ATTR {
      return std::array{hn::Xor(hn::AndNot(splat(cleared), at.operand(0)), splat(flipped))};
    };
    if (is_extreme(kind_)) return find_largest(tile, state, term);
    if (multiplies(kind_)) return multiply(tile, state);
    if (kind_ != ReduceKind::norm2) return Reduced<T, 1>(tile, state, term).add_to(tile, state);
    const auto square = [](const auto& at) HWY_ATTR { return std::array{at.operand(0) * at.operand(0)}; };
    Reduced<T, 1>(tile, state, square).add_to(tile, state);
  }

  void merge(int64_t channels, const Totals& from, const Totals& to) const override {
    if (!is_extreme(kind_) && !multiplies(kind_)) return ChannelJob<T>::merge(channels, from, to);
    for (int64_t c = 0; c < channels; ++c) {
      if (from.counts[c] > 0) include(from.firsts[c], from.seconds[c], to.from(c));
    }
  }

  void finish(Range team, const Channels<T>& state) const override {
    Y* const results = reinterpret_cast<Y*>(state.coefficients[0]);
    for (int64_t c = 0; c < team.size(); ++c) {
      results[c] = static_cast<Y>(result_of(state.counts[c], state.firsts[c]));
      if (indices_.present()) indices_[team.begin + c] = static_cast<int32_t>(state.seconds[c]);
    }
    const Tensor& y = call_.tensors[1];
    const Blend<Y> blend(call_.scalars);
    for (int64_t c = 0, count = 0; c < team.size(); c += count) {
      count = std::min(team.size() - c, y_.evenly_spaced_from(team.begin + c));
      const Stored<Y> whole{y.data<std::byte>(), 1, y_.stride(), storage_of(y.dtype())};
      moves_.blend(1, count, blend.alpha, {results + c}, blend.beta, whole.at(y_.offset(team.begin + c), 0));
    }
  }

 private:
  double result_of(double count, double first) const {
    if (kind_ == ReduceKind::mean) return first / count;
    if (kind_ == ReduceKind::norm2) return std::sqrt(first);
    if (kind_ == ReduceKind::min) return -first;
    return multiplies(kind_) && count == 0 ? 1 : first;
  }

  // Into one channel's total, from later positions than it has.
  void include(double value, double index, const Totals& to) const {
    const bool is_first = std::exchange(*to.counts, 1) == 0;
    if (multiplies(kind_)) {
      *to.firsts = is_first ? value : *to.firsts * value;
    } else if (is_first || (!(value <= *to.firsts) && !std::isnan(*to.firsts))) {
      *to.firsts = value;
      *to.seconds = index;
    }
  }

  void multiply(const Tile<T>& tile, const Channels<T>& state) const {
    const T for_zero = kind_ == ReduceKind::product ? 0 : 1;
    const Reduced<T, 1, Times> products(tile, state, [=](const auto& at) HWY_ATTR {
      return std::array{hn::IfThenElse(at.operand(0) == splat(T{0}), splat(for_zero), at.operand(0))};
    });
    for (int64_t c = 0; c < state.count_in(tile); ++c) include(products[0][c], 0, state.from(c));
  }

  template <class Term>
  void find_largest(const Tile<T>& tile, const Channels<T>& state, const Term& term) const {
    const int64_t channels = state.count_in(tile);
    T* const largest = state.coefficients[0];
    std::copy_n(Reduced<T, 1, LargestOrNan>(tile, state, term)[0], channels, largest);
    if (!indices_.present()) {
      for (int64_t c = 0; c < channels; ++c) include(largest[c], 0, state.from(c));
      return;
    }
    const Reduced<T, 1, Largest> earliest(tile, state, [=](const auto& at) HWY_ATTR {
      const Vector<T> value = term(at)[0];
      return std::array{hn::IfThenElse(hn::Or(value == at.coefficient(0), hn::IsNaN(value)),
                                       hn::Neg(at.position()), splat(Largest<T>::neutral))};
    });
    for (int64_t c = 0; c < channels; ++c)
      include(largest[c], static_cast<double>(state.first_position) - earliest[0][c], state.from(c));
  }

  ReduceKind kind_;
  const Moves<Y>& moves_;
  const Call& call_;
  PerChannel<Y> y_;
  PerChannel<int32_t> indices_;
};

template <class T, class Y>
Offer offer_in(const Request& request, const Machine& machine) {
  const auto& reduce = std::get<Reduce>(request.problem.operation);
  const Tensor usual = usual_tensor(reduce.x, reduce.layout, reduce.dtype);
  const ChannelEngine<T> engine(machine, usual, grouping_of(reduce, usual), 1, workspace_budget(request));
  const auto run = [reduce, engine, moves = &moves_for<Y>(machine.simd)](const Call& call) {
    const Grouping grouping = grouping_of(reduce, call.tensors[0]);
    engine.run(call, {{{&call.tensors[0]}}, {Use::read}, {}, !reduce.indices}, grouping,
               Reduction<T, Y>(reduce, *moves, call, grouping));
  };
  return {.seconds = seconds_to_stream(request, machine),
          .workspace_bytes = engine.workspace_bytes(),
          .run = run};
}

// The error of a product grows with its factors however they are grouped, so those are taken in f64.
Offer offer(const Request& request, const Machine& machine) {
  const auto& reduce = std::get<Reduce>(request.problem.operation);
  if (reduce.dtype == DataType::f64) return offer_in<double, double>(request, machine);
  return multiplies(reduce.kind) ? offer_in<double, float>(request, machine)
                                 : offer_in<float, float>(request, machine);
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_reduce(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
