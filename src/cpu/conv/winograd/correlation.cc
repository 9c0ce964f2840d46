// Winograd for the forward and backward-data directions: a pipeline for each phase, run for each group.
//
// Takes:  most filters whose windows overlap (see applies.h), in any layout, with or without workspace.
// Loses:  with few channels, where the transforms cost more than they save, and with very few tiles.

#include <vector>

#include "cpu/conv/algorithms.h"
#include "cpu/conv/winograd/applies.h"
#include "cpu/conv/winograd/groups.h"
#include "cpu/conv/winograd/pipeline.h"

namespace anydnn::cpu {
namespace winograd {
namespace {

std::string describe(const Schedule& s, bool prepared) {
  return fmt::format("blocks of {} tiles, {} in, {} out; {} input, {} filter", s.tiles, s.in_channels,
                     s.out_channels, s.staged_blocks > 0 ? "staged" : "fused",
                     !s.stages_filter ? "fused"
                     : prepared       ? "prepared"
                                      : "staged");
}

// A phase of backward data may have too few taps for a transform.
template <class T>
struct Step {
  PhaseMap phase;
  std::optional<Pipeline<T>> pipeline;
};

template <class T>
void add_preparation(Offer& offer, const ConvJob& job, const Pipeline<T>& pipeline, std::string_view method,
                     Simd simd) {
  const int64_t group_bytes = pipeline.prepared_bytes();
  const Schedule& s = pipeline.schedule();
  offer.prepared_bytes = static_cast<size_t>(job.groups * group_bytes);
  offer.prepared_format = fmt::format(
      "{} for {}, stride {}x{}, dilation {}x{}, {}", method, to_string(simd), job.forward.axes[1].stride,
      job.forward.axes[2].stride, job.forward.axes[1].dilation, job.forward.axes[2].dilation,
      s.stages_filter ? fmt::format("blocks of {}x{}", s.in_channels, s.out_channels) : "packed");
  offer.prepare = [=](const Call& call) {
    for (int64_t group = 0; group < job.groups; ++group) {
      pipeline.prepare(correlated_filter<T>(job, call).of_group(group),
                       {call.prepared + group * group_bytes, group_bytes}, *call.executor);
    }
  };
}

template <class T>
Offer offer(const ConvJob& job, const Machine& machine, int tile) {
  const Correlator<T> direct(machine);
  const bool prepared = job.is_prepared() && !job.is_backward();
  std::vector<Step<T>> steps;
  Offer offer = decline("needs windows that overlap");
  double cycles = 0;
  std::optional<Schedule> first;
  steps.reserve(static_cast<size_t>(correlation_count(job)));
  for (int64_t i = 0; i < correlation_count(job); ++i) {
    Step<T>& step = steps.emplace_back(Step<T>{{job, i}, {}});
    const Geometry& geometry = step.phase.geometry;
    if (geometry.taps() == 0 || geometry.axes[1].taps * geometry.axes[2].taps == 1) {
      cycles += direct.cycles(geometry, true, job.has_rows());
      continue;
    }
    const Tiling tiling(geometry, tile, direct.gemm().lanes);
    if (auto refused = refusal(job, tiling, offer.declined.empty() ? 0 : tile)) return *refused;
    const Pipeline<T>& pipeline = step.pipeline.emplace(
        Job{geometry, tiling, prepared, job.has_rows(), has_small_groups(job) ? 0 : job.workspace_budget},
        machine, first);
    if (!first) first = pipeline.schedule();
    // Phases write every other pixel, and read the same ones again.
    cycles += pipeline.schedule().cycles * (correlation_count(job) > 1 ? 1.1 : 1);
    offer.workspace_bytes = std::max(offer.workspace_bytes, static_cast<size_t>(pipeline.workspace_bytes()));
    if (std::exchange(offer.declined, {}).empty()) continue;
    offer.detail = describe(tiling) + " in " + describe(pipeline.schedule(), prepared);
    if (prepared) add_preparation(offer, job, pipeline, describe(tiling), machine.simd);
  }
  offer.seconds = real(job.groups) * cycles * penalty_for_groups(job) / Machine::cycles_per_second;

  const auto group_bytes = static_cast<int64_t>(offer.prepared_bytes) / job.groups;
  offer.run = [=, steps = std::move(steps)](const Call& call) {
    const Correlation<T> whole = whole_correlation<T>(job, call);
    for_each_group(job, call, [&](int64_t group, const Call& own_call) {
      for (const auto& [phase, pipeline] : steps) {
        const Correlation<T> c = whole.of_group(group).of_phase(phase);
        const auto own =
            prepared ? std::optional(Arena(call.prepared + group * group_bytes, group_bytes)) : std::nullopt;
        pipeline ? pipeline->run(c, own, own_call) : direct.run(c, *own_call.executor);
      }
    });
  };
  return offer;
}

}  // namespace
}  // namespace winograd

Offer offer_winograd(const ConvJob& job, const Machine& machine, int tile) {
  if (auto refusal = winograd::refusal(job)) return *refusal;
  return with_compute_type(job.dtype, [&]<class T>(T) { return winograd::offer<T>(job, machine, tile); });
}

}  // namespace anydnn::cpu
