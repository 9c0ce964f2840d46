// Batch normalization backward, in two passes. With g the gradient before the activation, d = x - mean, and m
// values in the channel:
//
//   1. dbias = sum(g)    dscale = inv_std * sum(g * d)
//   2. dx = scale * inv_std * (g - dbias / m - d * inv_std * dscale / m)
//
// Without an add, the input of the activation is computed again from x, which costs less than reading y. With
// one, g is dz: the first pass writes it, and from there on it stands in for y and dy.

#include "cpu/layers/cost.h"
#include "cpu/norm/algorithms.h"
#include "math/batch_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm/backward.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/layers/tiles-inl.h"
#include "cpu/simd/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

// `incoming` is dz if there is an add, and otherwise dy. y and dy have places of their own only with an add.
enum : size_t { x, incoming, dx, y, dy };
enum : size_t { center, gain, shift, mean_gradient, slope };

template <class Function>
struct AddendGradient {
  HWY_INLINE auto operator()(const auto& at) const {
    return Function::backward(at.operand(y), at.operand(dy));
  }
};

template <class Function, class V>
HWY_INLINE V gradient(const auto& at, V deviation) {
  const V t = hn::MulAdd(deviation, at.coefficient(gain), at.coefficient(shift));
  return Function::backward(t, at.operand(incoming));
}

template <class Function>
struct GradientSums {
  HWY_INLINE auto operator()(const auto& at) const {
    const auto deviation = at.operand(x) - at.coefficient(center);
    const auto g = gradient<Function>(at, deviation);
    return std::array{g, g * deviation};
  }
};

template <class Function>
struct InputGradient {
  HWY_INLINE auto operator()(const auto& at) const {
    const auto deviation = at.operand(x) - at.coefficient(center);
    const auto centered = gradient<Function>(at, deviation) - at.coefficient(mean_gradient);
    return at.coefficient(gain) * hn::NegMulAdd(deviation, at.coefficient(slope), centered);
  }
};

template <class T>
class Backward final : public ChannelJob<T> {
 public:
  Backward(const Norm& norm, const Call& call)
      : call_(call),
        adds_(norm.ops == NormOps::norm_add_activation),
        activation_(fused_activation(norm)),
        after_incoming_(adds_ ? ActivationKind::identity : activation_) {}

  ChannelOperands operands() const {
    const auto& [input, output, output_gradient] = call_.operands<3>();
    const Tensor &input_gradient = call_.tensors[7], &addend_gradient = call_.tensors[8];
    const PerOperand<Use> in_apply{Use::read, Use::read, blended(call_.scalars.beta)};
    if (!adds_) return {{&input, &output_gradient, &input_gradient}, {Use::read, Use::read}, in_apply};
    return {{&input, &addend_gradient, &input_gradient, &output, &output_gradient},
            {Use::read, Use::write, Use::none, Use::read, Use::read},
            in_apply};
  }

  Coefficients<T> start(int64_t channel) const override {
    return {element<T>(saved_mean_, channel),
            element<T>(scale_, channel) * element<T>(saved_inv_std_, channel), element<T>(bias_, channel)};
  }

  void reduce(const Tile<T>& tile, Columns<T>& columns) const override {
    if (adds_) {
      with_activation(activation_, [&]<class Function>(Function) {
        map_tile(tile, Output<T>{incoming}, AddendGradient<Function>());
      });
    }
    with_activation(after_incoming_, [&]<class Function>(Function) {
      Reduced<T, GradientSums<Function>>(tile, columns).add_to(tile, columns);
    });
  }

  void finish(int64_t channel, const Total& total, Coefficients<T>& coefficients) const override {
    const auto gradients =
        math::norm_gradients(total.count, total.first, total.second, element<T>(saved_inv_std_, channel));
    element<T>(dscale_, channel) = gradients.dscale;
    element<T>(dbias_, channel) = gradients.dbias;
    coefficients[mean_gradient] = gradients.mean_gradient;
    coefficients[slope] = gradients.slope;
  }

  void apply(const Tile<T>& tile, const Columns<T>& columns) const override {
    with_activation(after_incoming_, [&]<class Function>(Function) {
      map_tile(tile, columns, blend_into<T>(dx, call_.scalars), InputGradient<Function>());
    });
  }

 private:
  const Call& call_;
  const Tensor &scale_ = call_.tensors[3], &bias_ = call_.tensors[4];
  const Tensor &saved_mean_ = call_.tensors[5], &saved_inv_std_ = call_.tensors[6];
  const Tensor &dscale_ = call_.tensors[9], &dbias_ = call_.tensors[10];
  bool adds_;
  ActivationKind activation_;
  ActivationKind after_incoming_;  // the one that `incoming` has yet to go back through
};

Offer offer(const Request& request, const Machine& machine) {
  const auto& norm = std::get<Norm>(request.problem.operation);
  const ChannelEngine engine(request, ReduceOver::all_but_axis_1);
  const int passes = norm.ops == NormOps::norm_add_activation ? 7 : 5;
  return offer_for_type(norm.dtype, [&]<class T>(T) {
    const auto run = [norm, engine](const Call& call) {
      const Backward<T> job(norm, call);
      engine.run(call, job.operands(), job);
    };
    return Offer{.seconds = seconds_to_stream(request, machine, passes),
                 .workspace_bytes = engine.workspace_bytes(),
                 .run = run};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_norm_backward(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
