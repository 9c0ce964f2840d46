// The gradients of scale and bias in a pass of their own, for norms in which a parameter serves many means.
// Each parameter is a channel of the engine, and the statistics are operands of the tiles.

#include "cpu/layers/cost.h"
#include "cpu/norm/algorithms.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm/parameters.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/norm/gradient-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class ParameterSums final : public ChannelJob<T> {
 public:
  ParameterSums(const NormViews& views, const Call& call)
      : call_(call),
        gradient_(views, call),
        mean_(views.or_zeros<T>(views.statistic(call.tensors[5]))),
        inv_std_(views.statistic(call.tensors[6])),
        grouping_(views.by_parameters(gradient_.input(), &call.tensors[13])),
        dscale_(views.parameter(call.tensors[9]), grouping_),
        dbias_(views.parameter(call.tensors[10]), grouping_) {}

  void run(const ChannelEngine<T>& engine) const {
    ChannelOperands operands = gradient_.operands(true, mean_, inv_std_);
    operands.in_reduce[mean] = operands.in_reduce[inv_std] = Use::read_repeating;
    operands.in_apply = {};
    engine.run(call_, operands, grouping_, *this);
  }

  void reduce(const Tile<T>& tile, const Channels<T>& state) const override {
    gradient_.template with_formula<true>([&](auto gradient) {
      const auto terms = [=](const auto& at) HWY_ATTR {
        const Vector<T> unit = (at.operand(NormGradient<T>::x) - at.repeating(mean)) * at.repeating(inv_std),
                        g = gradient(at, unit);
        return std::array{g, g * unit};
      };
      Reduced<T, 2>(tile, state, terms).add_to(tile, state);
    });
  }

  void finish(Range team, const Channels<T>& state) const override {
    for (int64_t i = 0; i < team.size(); ++i) {
      if (dbias_.present()) dbias_[team.begin + i] = static_cast<T>(state.firsts[i]);
      dscale_[team.begin + i] = static_cast<T>(state.seconds[i]);
    }
  }

 private:
  static constexpr size_t mean = NormGradient<T>::first_own, inv_std = NormGradient<T>::second_own;

  const Call& call_;
  NormGradient<T> gradient_;
  Tensor mean_, inv_std_;
  Grouping grouping_;
  PerChannel<T> dscale_, dbias_;
};

Offer offer(const Request& request, const Machine& machine) {
  const NormViews views(std::get<Norm>(request.problem.operation));
  return with_compute_type(views.norm().dtype, [&]<class T>(T) {
    const ChannelEngine<T> engine(machine, views.usual(), views.by_parameters(views.usual()), 2,
                                  workspace_budget(request));
    return Offer{.seconds = seconds_to_stream(request, machine) / 2,
                 .workspace_bytes = engine.workspace_bytes(),
                 .run = [=](const Call& call) { ParameterSums<T>(views, call).run(engine); }};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_norm_parameters(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
