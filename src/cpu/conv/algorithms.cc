#include "cpu/conv/algorithms.h"

#include "core/axes.h"
#include "cpu/conv/correlation.h"
#include "cpu/layers/algorithms.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

template <auto offer>
Offer listed(const Request& request, const Machine& machine) {
  const ConvJob job(request, machine);
  Offer result = offer(job, machine);
  if (job.math == Math::strict && job.direction != Direction::backward_filter && result.declined.empty()) {
    ConvJob judged = job;
    judged.forward.batch = strict_batch;
    judged.is_large = false;
    result.seconds =
        offer(judged, machine).seconds * real(std::max<int64_t>(1, job.forward.batch)) / strict_batch;
  }
  if (job.is_prepared() && result.declined.empty())
    add_preparation(result, std::get<Conv>(request.problem.operation), job, machine);
  return result;
}

// For an algorithm that transposes NCHW a row at a time, which costs more if rows are short or strided.
template <auto offer, auto... options>
Offer by_rows(const ConvJob& job, const Machine& machine) {
  Offer result = offer(job, machine, options...);
  const Geometry& forward = job.forward;
  const Axis& width = forward.axes[2];
  if (job.layout == Layout::nhwc || width.is_pointwise() || job.is_empty()) return result;
  const double per_row = 12 + (width.stride == 1 ? 0 : real(width.output) * (job.is_backward() ? 0.7 : 0.4));
  const double rows =
      real(forward.pixels() / width.output) * real(job.groups * forward.in_channels) *
      real(job.is_backward() ? phase_count(forward) : std::min(forward.taps(), phase_count(forward)));
  // Each block of filters takes its turn at x.
  const int64_t turns = job.is_backward() ? 1 : ceil_div(forward.out_channels, 256);
  result.seconds += rows * per_row * real(turns) / Machine::cycles_per_second;
  return result;
}

bool reads_padding(const ConvJob& job) {
  for (int64_t i = 0; i < correlation_count(job); ++i) {
    const Geometry geometry = PhaseMap(job, i).geometry;
    if (geometry.taps() > 0 && std::ranges::any_of(geometry.axes, &Axis::reads_padding)) return true;
  }
  return false;
}

// The padding of x is zeros, while dy has no terms beyond its edge, and an infinite weight shows the
// difference. This is for an algorithm that treats both alike, and so errs in one direction.
template <auto offer, Direction erring>
Offer if_weights_are_finite(const ConvJob& job, const Machine& machine) {
  Offer result = offer(job, machine);
  if (job.direction != erring || !result.declined.empty() || !reads_padding(job)) return result;
  ConvJob unpacked = job;
  if (job.is_prepared()) unpacked.pass = Pass::forward;
  result.run = [job, simd = machine.simd, fast = std::move(result.run),
                exact = offer_implicit_gemm(unpacked, machine).run](const Call& call) {
    bool is_finite = true;
    compute([&] {
      is_finite = with_compute_type(job.dtype, [&]<class T>(T) {
        return all_finite(gemm_for<T>(simd), whole_filter(job), correlated_filter<T>(job, call));
      });
    });
    is_finite ? fast(call) : exact(call);
  };
  return result;
}

Offer offer_bias_gradient(const Request& request, const Machine& machine) {
  const auto& conv = std::get<Conv>(request.problem.operation);
  const Dims y = output_dims(conv);
  Reduce sum{.x = y, .y = Dims::filled(y.rank(), 1), .layout = conv.layout, .dtype = conv.dtype};
  sum.y[1] = y[1];
  Offer offer = offer_reduce({{sum}, request.workspace_limit}, machine);
  offer.run = [sum, run = std::move(offer.run)](Call call) {
    call.tensors[1] = spread(call.tensors[1], Axes::range(1, 2), sum.y);
    run(call);
  };
  return offer;
}

constexpr Algorithm correlations[] = {
    {"implicit_gemm", listed<by_rows<offer_implicit_gemm>>},
    {"depthwise", listed<if_weights_are_finite<offer_depthwise, Direction::backward_data>>},
    {"planes", listed<if_weights_are_finite<offer_planes, Direction::backward_data>>},
    {"subsampled", listed<offer_subsampled>},
    {"col2im", listed<if_weights_are_finite<offer_col2im, Direction::forward>>},
    {"fft", listed<if_weights_are_finite<offer_fft, Direction::backward_data>>},
    {"winograd_2", listed<by_rows<offer_winograd, 2>>},
    {"winograd_3", listed<by_rows<offer_winograd, 3>>},
    {"winograd_4", listed<by_rows<offer_winograd, 4>>},
    {"winograd_5", listed<by_rows<offer_winograd, 5>>},
    {"winograd_6", listed<by_rows<offer_winograd, 6>>},
    {"winograd_7", listed<by_rows<offer_winograd, 7>>},
};

constexpr Algorithm filter_gradients[] = {
    {"implicit_gemm", listed<by_rows<offer_pixel_sum>>},
    {"depthwise", listed<offer_depthwise_gradient>},
    {"planes", listed<offer_planes_gradient>},
    {"subsampled", listed<offer_subsampled>},
    {"window_sum", listed<offer_window_sum>},
    {"fft", listed<offer_fft_gradient>},
    {"winograd_2", listed<by_rows<offer_winograd_gradient, 2>>},
    {"winograd_3", listed<by_rows<offer_winograd_gradient, 3>>},
    {"winograd_4", listed<by_rows<offer_winograd_gradient, 4>>},
    {"winograd_5", listed<by_rows<offer_winograd_gradient, 5>>},
    {"winograd_6", listed<by_rows<offer_winograd_gradient, 6>>},
    {"winograd_7", listed<by_rows<offer_winograd_gradient, 7>>},
};

constexpr Algorithm bias_gradients[] = {{"channel_sum", offer_bias_gradient}};

}  // namespace

std::span<const Algorithm> algorithms(const Conv& /*conv*/, Pass pass) {
  if (pass == Pass::backward_filter) return filter_gradients;
  if (pass == Pass::backward_bias) return bias_gradients;
  return correlations;
}

}  // namespace anydnn::cpu
