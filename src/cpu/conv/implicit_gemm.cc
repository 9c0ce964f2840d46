// Implicit GEMM for the forward and backward-data directions; correlator.h has the method.
//
// Takes:  every problem, without workspace.
// Loses:  to Winograd on most filters with several taps, and where a group's outputs do not fill a vector.

#include "cpu/conv/algorithms.h"
#include "cpu/conv/correlator.h"

namespace anydnn::cpu {
namespace {

// Outputs whose windows lie wholly in the padding need no products. The rest of the image is one correlation,
// and the slabs around it are six more that have no taps.
struct Interior {
  explicit Interior(const Geometry& whole) : geometry(whole) {
    for (size_t a = 0; a < 3; ++a) {
      const Axis& axis = whole.axes[a];
      const int64_t span = (axis.taps - 1) * axis.dilation;
      ranges[a] = steps_inside(axis.input_at(0, 0) + span, axis.stride, axis.output, axis.input + span);
      geometry.axes[a].output = ranges[a].size();
    }
  }

  static constexpr int64_t parts = 7;

  template <class T>
  Correlation<T> part(Correlation<T> c, int64_t index) const {
    const auto slab = static_cast<size_t>(index / 2);
    for (size_t a = 0; a < slab; ++a) c.narrow(a, ranges[a]);
    if (slab == 3) return c;
    c.narrow(slab, index % 2 == 0 ? Range{0, ranges[slab].begin}
                                  : Range{ranges[slab].end, c.geometry.axes[slab].output});
    c.geometry.axes[slab].taps = 0;
    c.packed_filter = nullptr;
    return c;
  }

  Geometry geometry;
  std::array<Range, 3> ranges;
};

// Prepared weights are whether all are finite, then each group's panels.
template <class T>
Offer offer_forward(const ConvJob& job, const Correlator<T>& correlator) {
  const int64_t group_size = correlator.packer().size(job.forward);
  const auto panels = [=](const Call& call, int64_t group) {
    return reinterpret_cast<T*>(call.prepared + cache_line_bytes) + group * group_size;
  };
  const auto is_finite = [=](const Call& call) {
    bool result = false;
    compute(
        [&] { result = all_finite(correlator.gemm(), whole_filter(job), correlated_filter<T>(job, call)); });
    return result;
  };
  // Skipping the padding would hide the NaN that an infinite weight makes of it.
  const Interior interior(job.forward);
  const bool skips = interior.geometry.pixels() < job.forward.pixels() / 4 * 3;

  Offer offer;
  const double cycles =
      correlator.cycles(skips ? interior.geometry : job.forward, !job.is_prepared(), job.has_rows());
  offer.seconds = (real(job.groups) * cycles + job.cycles_waiting_for_weights()) / Machine::cycles_per_second;
  offer.run = [=](const Call& call) {
    const Correlation<T> whole = whole_correlation<T>(job, call);
    const auto of_group = [&](int64_t group) {
      Correlation<T> c = whole.of_group(group);
      if (job.is_prepared()) c.packed_filter = panels(call, group);
      return c;
    };
    if (skips && (job.is_prepared() ? *reinterpret_cast<const bool*>(call.prepared) : is_finite(call))) {
      const auto part = [&](int64_t i) {
        return interior.part(of_group(i / Interior::parts), i % Interior::parts);
      };
      return correlator.run(job.groups * Interior::parts, job.groups, interior.geometry, part,
                            *call.executor);
    }
    correlator.run(job.groups, job.groups, job.forward, of_group, *call.executor);
  };
  if (!job.is_prepared()) return offer;

  offer.prepared_bytes = static_cast<size_t>(cache_line_bytes + Arena::bytes_for<T>(job.groups * group_size));
  offer.prepared_format = fmt::format("panels of {}", correlator.gemm().panel_width);
  offer.prepare = [=](const Call& call) {
    *reinterpret_cast<bool*>(call.prepared) = is_finite(call);
    for (int64_t group = 0; group < job.groups; ++group) {
      correlator.packer().pack_whole(job.forward, correlated_filter<T>(job, call).of_group(group),
                                     panels(call, group), *call.executor);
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
  Correlation<T> correlation(const ConvJob& job, const Correlation<T>& whole, int64_t index) const {
    const int64_t phases = phase_count(job.forward);
    Correlation<T> c = whole.of_group(index / count).of_phase({job, index % phases});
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
Offer offer_backward_data(const ConvJob& job, const Correlator<T>& correlator) {
  const auto cycles = [&](const Pieces& pieces) {
    return real(pieces.busy) * correlator.cycles(pieces.typical, true, job.has_rows());
  };
  Geometry judged = job.forward;
  if (job.math == Math::strict) judged.batch = strict_batch;  // clipping changes the bits
  const Pieces pieces(job.forward, cycles({judged, true}) < cycles({judged, false}));
  return {.detail = pieces.count > 1 ? fmt::format("{} correlations", pieces.count) : "",
          .seconds = real(job.groups) * cycles(pieces) / Machine::cycles_per_second,
          .run = [=](const Call& call) {
            const Correlation<T> whole = whole_correlation<T>(job, call);
            const auto correlation = [&](int64_t i) { return pieces.correlation(job, whole, i); };
            correlator.run(job.groups * pieces.count, job.groups * pieces.busy, pieces.typical, correlation,
                           *call.executor);
          }};
}

}  // namespace

Offer offer_implicit_gemm(const ConvJob& job, const Machine& machine) {
  return with_compute_type(job.dtype, [&]<class T>(T) {
    const Correlator<T> correlator(machine, pairs_for<T>(job.dtype, machine.simd));
    return job.is_backward() ? offer_backward_data(job, correlator) : offer_forward(job, correlator);
  });
}

}  // namespace anydnn::cpu
