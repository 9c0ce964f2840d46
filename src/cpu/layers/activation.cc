#include "ops/activation.h"
#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/activation.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/layers/tiles-inl.h"
#include "cpu/simd/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

// The output comes first, so that it is written in order.
enum : size_t { output, saved, dy };

template <class T>
void run(const TileEngine<T>& engine, Nonlinearity activation, bool is_forward, const Call& call) {
  const auto& given = call.tensors;
  const Blend<T> blend(call.scalars);
  const auto visit = [&](const Tile<T>& tile) {
    with_activation(activation, [&](auto function) {
      if (is_forward) {
        return map_tile(tile, [=](const auto& at)
                                  HWY_ATTR { at.write(output, function.forward(at.operand(saved)), blend); });
      }
      map_tile(tile, [=](const auto& at) HWY_ATTR {
        at.write(output, function.backward(at.operand(saved), at.operand(dy)), blend);
      });
    });
  };
  const NestOperands tensors =
      is_forward ? NestOperands{&given[1], &given[0]}
                 : NestOperands{&given[3], &given[gradient_takes_output(activation.kind) ? 1 : 0], &given[2]};
  const bool is_cheap = activation.kind == ActivationKind::identity ||
                        activation.kind == ActivationKind::relu ||
                        (!is_forward && gradient_takes_output(activation.kind));
  engine.map(*call.executor, {tensors},
             {blended(call.scalars.beta), Use::read, is_forward ? Use::none : Use::read},
             (is_cheap ? 4.0 : 20.0) / lanes<T>, std::cref(visit));
}

Offer offer(const Request& request, const Machine& machine) {
  const auto& activation = std::get<Activation>(request.problem.operation);
  return with_compute_type(activation.dtype, [&]<class T>(T) {
    return Offer{.seconds = seconds_to_stream(request, machine),
                 .run = std::bind_front(run<T>, TileEngine<T>(machine, bytes_of(request)),
                                        nonlinearity_of(activation), request.problem.pass == Pass::forward)};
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
