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
    correlator.run(groups, groups, geometry, correlation, *call.executor);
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

// The correlations of backward data: one per phase, or more where dy is much shorter than dx. Most taps would
// then lie over padding, so each position along such an axis is a correlation with just the taps that it
// needs.
struct Pieces {
  Pieces(const Geometry& forward, bool clips)
      : typical(backward_geometry(forward)), count(phase_count(forward)) {
    for (size_t a = 0; a < 3; ++a) {
      Axis& axis = typical.axes[a];
      axis.taps = ceil_div(forward.axes[a].taps, forward.axes[a].stride);  // the first phase may have none
      busy *= std::clamp<int64_t>(phase_count(forward.axes[a]), 1, forward.axes[a].taps);
      if (!clips || axis.output < 2 * axis.input) continue;
      positions[a] = std::exchange(axis.output, 1);
      count *= positions[a];
      busy *= positions[a];
      axis.taps = ceil_div(axis.taps * axis.input, positions[a]);
    }
  }

  template <class T>
  Correlation<T> correlation(const Geometry& forward, const Call& call, int64_t index) const {
    const int64_t phases = phase_count(forward);
    Correlation<T> c = backward_correlation<T>(forward, call, index / count, index % phases);
    index = index % count / phases;
    for (size_t a = 3; a-- > 0; index /= positions[a]) {
      if (positions[a] > 1) c.clip(a, Range{0, c.geometry.axes[a].output}.piece(index % positions[a], 1));
    }
    return c;
  }

  Geometry typical;
  int64_t count;     // for one group
  int64_t busy = 1;  // those that have taps
  Point positions{1, 1, 1};
};

template <class T>
Offer offer_backward_data(const Conv& conv, Math math, const Machine& machine) {
  const Correlator<T> correlator(machine);
  const Geometry forward = geometry_of(conv);
  const auto cycles = [&](const Pieces& pieces) {
    return static_cast<double>(pieces.busy) * correlator.cycles(pieces.typical, true);
  };

  Geometry judged = forward;
  if (math == Math::strict) judged.batch = 8;  // clipping changes the bits, which must not follow the batch
  const Pieces pieces(forward, cycles({judged, true}) < cycles({judged, false}));
  const int64_t groups = conv.groups;
  return {.detail = pieces.count > 1 ? fmt::format("{} correlations", pieces.count) : "",
          .seconds = static_cast<double>(groups) * cycles(pieces) / Machine::cycles_per_second,
          .run = [=](const Call& call) {
            const auto correlation = [&](int64_t i) { return pieces.correlation<T>(forward, call, i); };
            correlator.run(groups * pieces.count, groups * pieces.busy, pieces.typical, correlation,
                           *call.executor);
          }};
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
    if (pass == Pass::backward_data) return offer_backward_data<T>(conv, request.math, machine);
    if (pass == Pass::backward_filter) return offer_backward_filter<T>(conv, budget_of(request), machine);
    return offer_forward<T>(conv, pass == Pass::inference, machine);
  });
}

}  // namespace anydnn::cpu
