// Implicit GEMM for the forward and backward-data passes; correlator.h has the method.
//
// Takes:  every problem, without workspace.
// Loses:  to Winograd on 3x3 filters, and wherever a group has fewer output channels than a vector has lanes.

#include "cpu/conv/algorithms.h"
#include "cpu/conv/correlator.h"
#include "cpu/conv/filter_packing.h"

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

}  // namespace

Offer offer_implicit_gemm(const Request& request, const Machine& machine) {
  const auto& conv = std::get<Conv>(request.problem.operation);
  const Pass pass = request.problem.pass;
  return offer_for_type(conv.dtype, [&]<class T>(T) {
    return pass == Pass::backward_data ? offer_backward_data<T>(conv, machine)
                                       : offer_forward<T>(conv, pass == Pass::inference, machine);
  });
}

}  // namespace anydnn::cpu
