// Activations, and with the identity also scaling, adding and converting layouts.

#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/activation.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/layers/tiles-inl.h"
#include "cpu/simd/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

// The output comes first, so that it is written in order.
enum : size_t { output, x, dy };

template <class Function>
struct Forward {
  HWY_INLINE auto operator()(const auto& at) const { return Function::forward(at.operand(x)); }
};

template <class Function>
struct Backward {
  HWY_INLINE auto operator()(const auto& at) const {
    return Function::backward(at.operand(x), at.operand(dy));
  }
};

template <class T, template <class> class Formula>
void map(const Call& call, ActivationKind kind, const NestOperands& operands) {
  const auto visit = [&](const Tile<T>& tile) {
    with_activation(kind, [&]<class Function>(Function) {
      map_tile(tile, blend_into<T>(output, call.scalars), Formula<Function>());
    });
  };
  const PerOperand<Use> uses{blended(call.scalars.beta), Use::read,
                             operands[dy] != nullptr ? Use::read : Use::none};
  map_elements<T>(*call.executor, operands, uses, std::cref(visit));
}

Offer offer(const Request& request, const Machine& machine) {
  const auto& activation = std::get<Activation>(request.problem.operation);
  const bool forward = request.problem.pass == Pass::forward;
  return offer_for_type(activation.dtype, [&]<class T>(T) {
    const auto run = [forward, kind = activation.kind](const Call& call) {
      const auto& given = call.tensors;
      if (forward) return map<T, Forward>(call, kind, {&given[1], &given[0]});
      map<T, Backward>(call, kind, {&given[2], &given[0], &given[1]});
    };
    return Offer{.seconds = seconds_to_stream(request, machine, forward ? 2 : 3), .run = run};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_activation(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
