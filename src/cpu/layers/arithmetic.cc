// Fill, Transform and Combine.

#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/arithmetic.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/layers/reduced-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

// The output comes first, so that it is written in order.
enum : size_t { output, a, b };

template <class T, class Formula>
void map(const TileEngine<T>& engine, const Call& call, const Tensor& result, const Tensor& first,
         const Tensor& second, const Formula& formula) {
  const Tensor wide_first = broadcast(first, result.dims()), wide_second = broadcast(second, result.dims());
  const auto visit = [&](const Tile<T>& tile) { map_tile(tile, formula); };
  engine.map(*call.executor, {{&result, &wide_first, &wide_second}},
             {blended(call.scalars.beta), if_present(first, Use::read_repeating),
              if_present(second, Use::read_repeating)},
             4.0 / lanes<T>, std::cref(visit));
}

template <class T>
void fill(const TileEngine<T>& engine, const Call& call) {
  map(engine, call, call.tensors[0], {}, {},
      [blend = Blend<T>(call.scalars)](const auto& at) HWY_ATTR { at.write(output, splat(T{1}), blend); });
}

template <class T>
void transform(const TileEngine<T>& engine, const Call& call) {
  map(engine, call, call.tensors[1], call.tensors[0], {},
      [blend = Blend<T>(call.scalars)](const auto& at)
          HWY_ATTR { at.write(output, at.repeating(a), blend); });
}

template <class T>
void combine(const TileEngine<T>& engine, CombineKind kind, const Call& call) {
  using V = Vector<T>;
  const auto with = [&](auto operation) {
    const bool has_b = call.tensors[1].present();
    const auto a_scale = static_cast<T>(call.scalars.alpha), b_scale = static_cast<T>(call.scalars.z_scale);
    const Blend<T> blend({.beta = call.scalars.beta});
    map(engine, call, call.tensors[2], call.tensors[0], call.tensors[1], [=](const auto& at) HWY_ATTR {
      const V first = splat(a_scale) * at.repeating(a);
      at.write(output, operation(first, has_b ? splat(b_scale) * at.repeating(b) : first), blend);
    });
  };
  switch (kind) {
    case CombineKind::add:
      return with([](V x, V y) HWY_ATTR { return x + y; });
    case CombineKind::multiply:
      return with([](V x, V y) HWY_ATTR { return x * y; });
    case CombineKind::min:
      return with([](V x, V y)
                      HWY_ATTR { return hn::Neg(LargestOrNan<T>::combine(hn::Neg(x), hn::Neg(y))); });
    case CombineKind::max:
      return with([](V x, V y) HWY_ATTR { return LargestOrNan<T>::combine(x, y); });
    case CombineKind::sqrt:
      return with([](V x, V) HWY_ATTR { return hn::Sqrt(x); });
    case CombineKind::complement:
      return with([](V x, V) HWY_ATTR { return splat(T{1}) - x; });
  }
}

// make(engine) gives the function.
template <class Make>
Offer offer_in(DataType dtype, const Request& request, const Machine& machine, const Make& make) {
  return with_compute_type(dtype, [&]<class T>(T) {
    return Offer{.seconds = seconds_to_stream(request, machine),
                 .run = make(TileEngine<T>(machine, bytes_of(request)))};
  });
}

Offer fill_offer(const Request& request, const Machine& machine) {
  return offer_in(std::get<Fill>(request.problem.operation).dtype, request, machine,
                  []<class T>(const TileEngine<T>& engine) { return std::bind_front(fill<T>, engine); });
}

Offer transform_offer(const Request& request, const Machine& machine) {
  const auto& op = std::get<Transform>(request.problem.operation);
  return offer_in(op.y_dtype == DataType::f64 ? DataType::f64 : op.dtype, request, machine,
                  []<class T>(const TileEngine<T>& engine) { return std::bind_front(transform<T>, engine); });
}

Offer combine_offer(const Request& request, const Machine& machine) {
  const auto& op = std::get<Combine>(request.problem.operation);
  return offer_in(op.dtype, request, machine, [&]<class T>(const TileEngine<T>& engine) {
    return std::bind_front(combine<T>, engine, op.kind);
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_fill(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, fill_offer)(request, machine);
}

Offer offer_transform(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, transform_offer)(request, machine);
}

Offer offer_combine(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, combine_offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
