#include "cpu/layers/bias_gradient.h"

#include "cpu/layers/cost.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/bias_gradient.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/layers/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

struct Elements {
  HWY_INLINE auto operator()(const auto& at) const { return std::array{at.operand(0)}; }
};

template <class T>
class BiasGradient final : public ChannelJob<T> {
 public:
  explicit BiasGradient(const Call& call) : dbias_(call.tensors[1]), scalars_(call.scalars) {}

  void reduce(const Tile<T>& tile, Columns<T>& columns) const override {
    Reduced<T, Elements>(tile, columns).add_to(tile, columns);
  }

  void finish(int64_t channel, const Total& total, Coefficients<T>& /*coefficients*/) const override {
    T& output = element<T>(dbias_, channel);
    output = static_cast<T>(scalars_.alpha * total.first + (scalars_.beta == 0 ? 0 : scalars_.beta * output));
  }

 private:
  const Tensor& dbias_;
  const Scalars& scalars_;
};

Offer offer(const Request& request, const Machine& machine) {
  const ChannelEngine engine(request, ReduceOver::all_but_axis_1);
  return offer_for_type(std::get<Conv>(request.problem.operation).dtype, [&]<class T>(T) {
    const auto run = [engine](const Call& call) {
      engine.run(call, {.tensors = {&call.tensors[0]}, .in_reduce = {Use::read}}, BiasGradient<T>(call));
    };
    return Offer{.seconds = seconds_to_stream(request, machine, 1),
                 .workspace_bytes = engine.workspace_bytes(),
                 .run = run};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_bias_gradient(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
