// Joins the moments of a batch's parts, in their order.

#include "cpu/layers/cost.h"
#include "cpu/norm/algorithms.h"
#include "cpu/runtime/tasks.h"
#include "math/batch_norm.h"

namespace anydnn::cpu {
namespace {

template <class T>
T& element(const Tensor& tensor, int64_t channel) {
  return tensor.data<T>()[channel * tensor.strides()[0]];
}

template <class T>
void merge_channel(const Norm& norm, const Call& call, int64_t c) {
  const auto& [moments, mean, variance, inv_std, count, running_mean, running_variance] = call.operands<7>();
  const Dims& strides = moments.strides();
  math::Moments<double> total{};
  for (int64_t part = 0; part < norm.parts; ++part) {
    const double* const own = moments.data<double>() + part * strides[0] + c * strides[2];
    if (own[0] != 0) total = math::merge(total, {own[0], own[strides[1]], own[2 * strides[1]]});
  }
  element<T>(mean, c) = static_cast<T>(total.mean);
  element<T>(variance, c) = static_cast<T>(math::variance(total, total.count));
  element<T>(inv_std, c) =
      static_cast<T>(math::inverse_deviation(math::variance(total, total.count), norm.epsilon));
  element<double>(count, c) = total.count;
  if (running_mean.present())
    math::update_running(total, call.scalars.momentum, element<T>(running_mean, c),
                         element<T>(running_variance, c));
}

}  // namespace

Offer offer_norm_merge(const Request& request, const Machine& machine) {
  const auto& norm = std::get<Norm>(request.problem.operation);
  return with_compute_type(norm.dtype, [&]<class T>(T) {
    const auto run = [norm, cycles = 2 * flops(request.problem)](const Call& call) {
      parallel_ranges(*call.executor, norm.x[1], cycles, [&](Range own, Arena) {
        for (int64_t c = own.begin; c < own.end; ++c) merge_channel<T>(norm, call, c);
      });
    };
    return Offer{.seconds = seconds_to_stream(request, machine), .run = run};
  });
}

}  // namespace anydnn::cpu
