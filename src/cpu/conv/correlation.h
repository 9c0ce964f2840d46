// The forward and backward-data passes are both sums of filter times input over a sliding window.
#pragma once

#include <cstdint>
#include <utility>

#include "cpu/conv/destination.h"
#include "cpu/conv/job.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {

// The forward pass is one correlation, and backward data one for each phase of the stride.
inline int64_t correlation_count(const ConvJob& job) {
  return job.is_backward() ? phase_count(job.forward) : 1;
}

// One of them: its shape, and which pixels of the whole output and which taps of the whole filter it has.
struct PhaseMap {
  PhaseMap(const ConvJob& job, int64_t index)
      : geometry{job.forward.batch, job.summed(), job.written(), job.forward.axes} {
    for (size_t a = 3; a-- > 0 && job.is_backward(); index /= phase_count(job.forward.axes[a])) {
      const Phase phase = phase_of(job.forward.axes[a], index % phase_count(job.forward.axes[a]));
      geometry.axes[a] = phase.axis;
      first_output[a] = phase.offset;
      output_step[a] = job.forward.axes[a].stride;
      first_tap[a] = phase.last_tap;
      tap_step[a] = -phase.tap_step;
    }
  }

  auto output_of(const auto& whole) const {
    return whole.sampled(first_output, output_step, output_sizes(geometry));
  }
  auto filter_of(const auto& whole) const { return whole.sampled(first_tap, tap_step, tap_counts(geometry)); }

  Geometry geometry;
  Point first_output{}, output_step{1, 1, 1}, first_tap{}, tap_step{1, 1, 1};
};

template <class T>
struct Correlation {
  Geometry geometry{};
  View<const T> input{};
  View<const T> filter{};  // its outer axis is the output's channels
  Destination<T> output{};
  // Backward data has no terms beyond the edge of dy, so there even an infinite weight must not meet a zero.
  bool padding_is_absent = false;
  bool is_large = false;             // as in the job
  const T* packed_filter = nullptr;  // from FilterPacker::pack_whole(); it then stands in for `filter`

  Correlation of_group(int64_t group) const {
    return {
        geometry, input.of_group(group), filter.of_group(group), output.of_group(group), padding_is_absent,
        is_large};
  }

  Correlation of_phase(const PhaseMap& phase) const {
    return {phase.geometry,    input,   phase.filter_of(filter), phase.output_of(output),
            padding_is_absent, is_large};
  }

  // For one group, whose output channels each become a group with the same input.
  Correlation with_filters_as_groups() const {
    Correlation c = *this;
    c.input.group_stride = 0;
    c.filter.group_stride = filter.outer_stride;
    for (Steps* steps : std::initializer_list<Steps*>{&c.output.image, &c.output.z, &c.output.bias})
      steps->group_stride = steps->channel_stride;
    c.output.norm_group_stride = 1;
    return c;
  }

  // Keeps only some outputs along an axis.
  void narrow(size_t a, Range positions) {
    Axis& axis = geometry.axes[a];
    Point first{};
    first[a] = positions.begin;
    axis.padding = -axis.input_at(positions.begin, 0);
    axis.output = std::max<int64_t>(0, positions.size());
    output = output.sampled(first, {1, 1, 1}, output_sizes(geometry));
  }

  // Likewise for outputs that all have the same taps inside the input, and keeps only those taps.
  void clip(size_t a, Range positions) {
    narrow(a, positions);
    Axis& axis = geometry.axes[a];
    const Range taps = axis.taps_inside(0);
    axis.padding = -axis.input_at(0, taps.begin);
    axis.taps = taps.size();
    if (!taps.empty()) filter = filter.moved(taps.begin * filter.strides[a]);
  }
};

// All of a job's filter, as its correlations see it.
inline Box whole_filter(const ConvJob& job) {
  return filter_box(job.forward, {0, job.written()}, {0, job.summed()})
      .with({0, job.groups}, {0, job.summed()});
}

// Kernels want a filter's outputs innermost, unless its rows multiply planes.
inline bool is_copied_by_rows(const ConvJob& job) {
  return job.layout == Layout::nchw && job.forward.taps() == 1;
}

// How prepared weights lie, unless the algorithm has a form of its own.
template <class T>
View<T> copied_filter(const ConvJob& job, const Call& call) {
  if (is_copied_by_rows(job)) {
    const Steps rows{.outer_stride = job.summed(), .group_stride = job.written() * job.summed()};
    return {rows, call.prepared, storage_of(job.dtype)};
  }
  const int64_t outputs = job.groups * job.written();
  Steps steps = Steps::over_pixels(whole_filter(job), job.summed() * outputs, outputs, job.written());
  steps.outer_stride = 1;
  return {steps, call.prepared, storage_of(job.dtype)};
}

template <class T>
View<const T> correlated_filter(const ConvJob& job, const Call& call) {
  if (!call.tensors[1].present()) return copied_filter<const T>(job, call);
  View<const T> filter = filter_view<const T>(job, call.tensors[1]);
  if (job.is_backward()) std::swap(filter.outer_stride, filter.channel_stride);
  return filter;
}

template <class T>
Destination<T> destination_of(const ConvJob& job, const Call& call) {
  const Tensor &bias = call.tensors[2], &z = call.tensors[3],
               &image = call.tensors[job.pass == Pass::backward_data ? 2 : 4];
  Destination<T> output{.image = View<T>::grouped(image, job.written()),
                        .norm = call.norm,
                        .norm_group_stride = job.written(),
                        .alpha = static_cast<T>(call.scalars.alpha),
                        .beta = static_cast<T>(call.scalars.beta),
                        .z_scale = static_cast<T>(call.scalars.z_scale),
                        .activation = job.activation,
                        .may_stream = job.streams};
  if (job.pass == Pass::backward_data) return output;
  if (bias.present()) {
    output.bias = View<const T>(bias);
    output.bias.channel_stride = std::exchange(output.bias.outer_stride, 0);
    output.bias.group_stride = job.written() * output.bias.channel_stride;
  }
  if (!z.present() || output.z_scale == 0) return output;
  if (z.data() == image.data()) {
    compute([&] { output.beta += output.z_scale; });
  } else {
    output.z = View<const T>::grouped(z, job.written());
  }
  return output;
}

// Of all groups and phases, so with the geometry of the forward pass.
template <class T>
Correlation<T> whole_correlation(const ConvJob& job, const Call& call) {
  return {job.forward,
          View<const T>::grouped(call.tensors[0], job.summed()),
          correlated_filter<T>(job, call),
          destination_of<T>(job, call),
          job.is_backward(),
          job.is_large};
}

}  // namespace anydnn::cpu
