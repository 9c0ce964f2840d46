// Normalization forward: one pass over x for the statistics, which are merged in double, and one that writes
// y with the add and the activation fused. Inference is the second pass alone, and Pass::statistics the
// first.

#include "cpu/layers/cost.h"
#include "cpu/norm/algorithms.h"
#include "cpu/norm/views.h"
#include "math/batch_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm/forward.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/norm/moments-inl.h"
#include "cpu/simd/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

// `by_element` is NormViews::scales_elements().
template <class T, bool by_element>
class Normalization final : public MomentSums<T> {
 public:
  Normalization(const NormViews& views, bool trains, const Call& call)
      : views_(views),
        call_(call),
        trains_(trains),
        x_(views.image(call.tensors[0])),
        z_(views.image(call.tensors[1])),
        y_(views.image(call.tensors[trains ? 4 : 6])),
        scale_(views.parameter(call.tensors[2])),
        bias_(views.or_zeros<T>(views.parameter(call.tensors[3]))),
        grouping_(views.by_statistics(x_, &call.tensors[trains ? 10 : 8])),
        mean_(statistic(trains ? 5 : 4)),
        variance_(statistic(trains ? 6 : 5)) {}

  void run(const ChannelEngine<T>& engine) const {
    const Tensor places = views_.mask_places();

    const Use of_parameters = by_element ? Use::read_repeating : Use::none;
    ChannelOperands operands{
        {{&x_, &z_, &y_, by_element ? &scale_ : nullptr, by_element ? &bias_ : nullptr},
         Mask(call_.tensors[trains_ ? 9 : 7])},
        {trains_ ? Use::read : Use::none},
        {Use::read, if_present(z_, Use::read), blended(call_.scalars.beta), of_parameters, of_parameters}};
    operands.tensors[mask_operand] = &places;
    operands.in_apply[mask_operand] = if_present(places, Use::write);
    // No element has the last few bits.
    if (const int64_t words = mask_words(x_.dims()); places.present() && words > 0)
      operands.mask.word(words - 1) = 0;
    engine.run(call_, operands, grouping_, *this);
  }

  void start(Range team, const Channels<T>& state) const override {
    for (int64_t c = team.begin; c < team.end && !trains_; ++c)
      set_coefficients(state, c - team.begin, c, mean_[c], inverse_deviation(variance_[c]));
  }

  void finish(Range team, const Channels<T>& state) const override {
    const int64_t bundle = grouping_.bundle;
    for (int64_t first = 0; first < team.size(); first += bundle) {
      Moments moments = this->moments_of(state, first);
      for (int64_t i = first + 1; i < first + bundle && moments.count > 0; ++i)
        moments = math::merge(moments, this->moments_of(state, i));
      if (views_.norm().kind == NormKind::rms) moments = math::about_zero(moments);
      const double inv_std = inverse_deviation(math::variance(moments, moments.count));
      for (int64_t i = first; i < first + bundle; ++i)
        set_coefficients(state, i, team.begin + i, moments.mean, inv_std);

      const int64_t c = team.begin + first;
      if (saved_mean_.present()) saved_mean_[c] = static_cast<T>(moments.mean);
      if (saved_inv_std_.present()) saved_inv_std_[c] = static_cast<T>(inv_std);
      if (mean_.present()) math::update_running(moments, call_.scalars.momentum, mean_[c], variance_[c]);
    }
  }

  void apply(const Tile<T>& tile, const Channels<T>& state) const override {
    const bool has_z = z_.present(), has_mask = tile.bits != nullptr;
    const Blend<T> blend(call_.scalars);
    with_fused_activation(fused_activation(views_.norm()), [&]<class Function>(Function function) {
      map_tile(tile, state, [=](const auto& at) HWY_ATTR {
        Vector<T> t =
            hn::MulAdd(at.operand(x) - at.coefficient(center), at.coefficient(gain), at.coefficient(shift));
        if (by_element) t = hn::MulAdd(t, at.repeating(scale), at.repeating(bias));
        if (has_z) t = t + at.operand(z);
        if (std::is_same_v<Function, Relu> && has_mask) at.write_bits(hn::Not(t <= splat(T{0})));
        at.write(y, function.forward(t), blend);
      });
    });
  }

  void clear(const Tile<T>& tile) const override {
    map_tile(tile,
             [blend = Blend<T>(call_.scalars)](const auto& at) HWY_ATTR { at.write(y, splat(T{0}), blend); });
    if (tile.bits != nullptr) std::fill_n(tile.bits, ceil_div(tile.rows * tile.columns, 32), 0);
  }

 private:
  enum : size_t { x, z, y, scale, bias };
  enum : size_t { center, gain, shift };

  PerChannel<T> statistic(size_t operand) const {
    return {views_.statistic(call_.tensors[operand]), grouping_};
  }
  double inverse_deviation(double variance) const {
    return math::inverse_deviation(variance, views_.norm().epsilon);
  }

  void set_coefficients(const Channels<T>& state, int64_t index, int64_t channel, double mean,
                        double inv_std) const {
    const auto t = math::normalizer<T>(mean, inv_std, by_element ? 1 : scales_[channel],
                                       by_element ? 0 : biases_[channel]);
    state.coefficients[center][index] = t.center;
    state.coefficients[gain][index] = t.gain;
    state.coefficients[shift][index] = t.shift;
  }

  const NormViews& views_;
  const Call& call_;
  bool trains_;
  Tensor x_, z_, y_, scale_, bias_;
  Grouping grouping_;
  PerChannel<T> mean_, variance_;  // the running ones, or those that inference is given
  PerChannel<T> scales_{scale_, grouping_}, biases_{bias_, grouping_};
  PerChannel<T> saved_mean_ = trains_ ? statistic(7) : PerChannel<T>({}, grouping_);
  PerChannel<T> saved_inv_std_ = trains_ ? statistic(8) : PerChannel<T>({}, grouping_);
};

template <class T>
class Statistics final : public MomentSums<T> {
 public:
  Statistics(const NormViews& views, const Call& call) : views_(views), call_(call) {}

  void run(const ChannelEngine<T>& engine) const {
    const Tensor& x = call_.tensors[0];
    engine.run(call_, {{{&x}}, {Use::read}}, views_.by_statistics(x, &call_.tensors[2]), *this);
  }

  void finish(Range team, const Channels<T>& state) const override {
    const Tensor& moments = call_.tensors[1];
    double* row = moments.data<double>();
    for (const double* field : {state.counts, state.firsts, state.seconds}) {
      for (int64_t c = team.begin; c < team.end; ++c) row[c * moments.strides()[1]] = field[c - team.begin];
      if (field != state.seconds) row += moments.strides()[0];
    }
  }

 private:
  const NormViews& views_;
  const Call& call_;
};

Offer offer(const Request& request, const Machine& machine) {
  const NormViews views(std::get<Norm>(request.problem.operation));
  const Pass pass = request.problem.pass;
  return with_compute_type(views.norm().dtype, [&]<class T>(T) {
    const ChannelEngine<T> engine(machine, views.usual(), views.by_statistics(views.usual()),
                                  adds(views.norm()) ? 3 : 2,
                                  pass == Pass::inference ? 0 : workspace_budget(request));
    const auto run = [=](const Call& call) {
      if (pass == Pass::statistics) return Statistics<T>(views, call).run(engine);
      if (views.scales_elements()) return Normalization<T, true>(views, true, call).run(engine);
      Normalization<T, false>(views, pass == Pass::forward, call).run(engine);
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

Offer offer_norm_forward(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
