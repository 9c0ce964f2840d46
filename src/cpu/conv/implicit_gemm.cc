// Implicit GEMM for every pass; correlator.h and pixel_sum.h have the methods.
//
// Takes:  every problem, without workspace.
// Loses:  to Winograd on 3x3 filters, and wherever a group has fewer output channels than a vector has lanes.

#include "cpu/conv/algorithms.h"
#include "cpu/conv/correlator.h"
#include "cpu/conv/filter_packing.h"
#include "cpu/conv/pixel_sum.h"

namespace anydnn::cpu {
namespace {

template <class T>
Offer offer_forward(const Conv& conv, bool prepared, const Machine& machine) {
  const Correlator<T> correlator(machine);
  const Geometry geometry = geometry_of(conv);
  const int64_t groups = conv.groups;
  const int64_t group_size = packed_filter_size(correlator.gemm(), geometry.depth(), geometry.out_channels);

  Offer offer;
  offer.seconds =
      static_cast<double>(groups) * correlator.cycles(geometry, !prepared) / Machine::cycles_per_second;
  offer.run = [=](const Call& call) {
    const auto correlation = [&](int64_t group) {
      Correlation<T> c = forward_correlation<T>(geometry, call, group);
      if (prepared) c.packed_filter = reinterpret_cast<const T*>(call.prepared) + group * group_size;
      return c;
    };
    correlator.run(groups, geometry, correlation, *call.executor);
  };
  if (!prepared) return offer;

  offer.prepared_bytes = static_cast<size_t>(groups * group_size) * sizeof(T);
  offer.prepared_format = fmt::format("panels of {}, w={} groups={} dtype={}", correlator.gemm().panel_width,
                                      to_string(conv.w), groups, to_string(conv.dtype));
  offer.prepare = [=](const Call& call) {
    for (int64_t group = 0; group < groups; ++group) {
      pack_whole_filter(correlator.gemm(), forward_correlation<T>(geometry, call, group),
                        reinterpret_cast<T*>(call.prepared) + group * group_size, *call.executor);
    }
  };
  return offer;
}

template <class T>
Offer offer_backward_data(const Conv& conv, const Machine& machine) {
  const Correlator<T> correlator(machine);
  const Geometry forward = geometry_of(conv);
  const int64_t groups = conv.groups, phases = phase_count(forward);

  // The phases share the taps among them, and the first may have none.
  Geometry typical = backward_geometry(forward);
  for (size_t a = 0; a < 3; ++a)
    typical.axes[a].taps = ceil_div(forward.axes[a].taps, forward.axes[a].stride);
  Geometry all_phases = forward;
  std::swap(all_phases.in_channels, all_phases.out_channels);

  Offer offer;
  offer.seconds = static_cast<double>(groups) * correlator.cycles(phases == 1 ? typical : all_phases, true) /
                  Machine::cycles_per_second;
  if (phases > 1) offer.detail = fmt::format("{} phases", phases);
  offer.run = [=](const Call& call) {
    const auto correlation = [&](int64_t i) {
      return backward_correlation<T>(forward, call, i / phases, i % phases);
    };
    correlator.run(groups * phases, typical, correlation, *call.executor);
  };
  return offer;
}

template <class T>
Offer offer_backward_filter(const Conv& conv, int64_t workspace_budget, const Machine& machine) {
  const PixelSum<T> sum(geometry_of(conv), conv.groups, workspace_budget, machine);
  return {.detail = sum.chunks() > 1 ? fmt::format("{} chunks of pixels", sum.chunks()) : "",
          .seconds = sum.cycles() / Machine::cycles_per_second,
          .workspace_bytes = static_cast<size_t>(sum.workspace_bytes()),
          .run = [sum](const Call& call) { sum.run(call, 0); }};
}

}  // namespace

Offer offer_implicit_gemm(const Request& request, const Machine& machine) {
  const auto& conv = std::get<Conv>(request.problem.operation);
  const Pass pass = request.problem.pass;
  return offer_for_type(conv.dtype, [&]<class T>(T) {
    if (pass == Pass::backward_data) return offer_backward_data<T>(conv, machine);
    if (pass == Pass::backward_filter) return offer_backward_filter<T>(conv, budget_of(request), machine);
    return offer_forward<T>(conv, pass == Pass::inference, machine);
  });
}

}  // namespace anydnn::cpu
