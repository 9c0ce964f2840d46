// Which problems the depthwise passes take, and how they cut them.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "cpu/conv/boxes.h"
#include "cpu/conv/correlation.h"

namespace anydnn::cpu::depthwise {

inline constexpr int64_t most_phases = 64;

template <class T>
bool is_crowded(int64_t pixel_stride) {
  return pixel_stride % (1024 / sizeof(T)) == 0;
}

// A stem's filters can be the lanes instead. They become groups that all read the same input.
inline bool shares_input(const ConvJob& job) {
  return job.groups == 1 && job.forward.in_channels <= 4 && !job.is_backward();
}

inline ConvJob with_filters_as_groups(ConvJob job) {
  if (shares_input(job)) job.groups = std::exchange(job.forward.out_channels, 1);
  return job;
}

// For a Slide. Groups that fall short of one vector have nothing to overlap, and need a padded copy.
inline int64_t overlap_of(Range groups, int64_t lanes) {
  return groups.size() > lanes ? round_up(groups.size(), lanes) - groups.size() : 0;
}

// Blocks of groups, boxes of pixels, and their cost.
template <class T>
class Blocking {
 public:
  Blocking(const ConvJob& job, bool shared, const Gemm<T>& gemm, const Machine& machine)
      : shares_input(shared),
        weights(job.forward.out_channels * job.forward.depth()),
        groups(groups_per_block(job, gemm)),
        pitch(pitch_for(groups, gemm.lanes)),
        input_pitch(shared ? 1 : pitch),
        blocks(ceil_div(job.groups, groups)),
        cycles(cycles_of(job, gemm)),
        boxes(job, budget(job, machine)) {}

  double setup_cycles() const { return 1500 + real(filter_size()) / 2; }

  // The groups that a block reads.
  Range input_groups(Range own) const { return shares_input ? Range{own.begin, own.begin + 1} : own; }

  // A block of the filter or of its gradient: output channels by input channels by taps by groups.
  int64_t filter_size() const { return weights * spread_stride<T>(groups); }
  View<T> filter_view(Box box, T* memory) const {
    const int64_t tap_stride = spread_stride<T>(groups), taps = box.pixels() / box.outer.size();
    Steps steps = Steps::over_pixels(box, tap_stride, taps * tap_stride, 1);
    steps.outer_stride *= box.channels.size();
    return View<T>::holding(box, steps, memory);
  }

  static std::optional<Offer> refusal(const ConvJob& job, const Gemm<T>& gemm) {
    constexpr int64_t most_channels = 16;
    const Geometry& forward = job.forward;
    if (job.groups == 1) return decline("needs groups, or at most 4 input channels");
    if (std::max(forward.in_channels, forward.out_channels) > most_channels) {
      return decline("needs at most {} channels in a group, got {} to {}", most_channels, forward.in_channels,
                     forward.out_channels);
    }
    if (job.is_empty()) return decline("needs an input that is not empty");
    if (correlation_count(job) > most_phases)
      return decline("needs a stride of at most {} phases", most_phases);
    if (forward.out_channels * forward.depth() > most_filter_size / spread_stride<T>(gemm.lanes))
      return decline("needs a smaller filter");
    return {};
  }

  bool shares_input;
  int64_t weights;  // of one group
  int64_t groups, pitch, input_pitch, blocks;
  double cycles;
  Boxes boxes;

 private:
  static constexpr int64_t most_filter_size = (200 << 10) / sizeof(T);

  // A tile's pixels are this far apart in a copy. They must not crowd into a few sets of the cache.
  static int64_t pitch_for(int64_t groups, int64_t lanes) {
    const int64_t pitch = round_up(groups, lanes);
    return is_crowded<T>(pitch) ? pitch + cache_line_bytes / element_bytes<T>(Storage::native) : pitch;
  }

  // Channels-last images are read best in whole pixels.
  int64_t groups_per_block(const ConvJob& job, const Gemm<T>& gemm) const {
    constexpr int64_t line = cache_line_bytes / sizeof(T);
    const int64_t channels = std::max(job.summed(), job.written());
    const int64_t most =
        job.layout == Layout::nchw && !shares_input ? line : std::max(line, 64 * line / channels);
    return std::min(
        job.groups,
        even_block(job.groups, std::min({most, most_filter_size / weights - 2 * line}), gemm.lanes));
  }

  double cycles_of(const ConvJob& job, const Gemm<T>& gemm) const {
    constexpr double cycles_to_start = 1500, cycles_per_pointer = 1;
    const Geometry& forward = job.forward;
    const double vectors = real(ceil_div(job.groups, gemm.lanes)), y = real(forward.pixels());
    const double x =
        real(forward.batch * forward.axes[0].input * forward.axes[1].input * forward.axes[2].input);
    const double per_product =
        forward.axes[2].taps < 2 * forward.axes[2].stride || forward.axes[2].dilation > 1 ? 0.92 : 0.64;
    const double copying = job.layout == Layout::nchw && job.is_large ? 9 : 6;
    const auto moving = [&](int64_t channels) {
      return real(channels) * (channels == 1 && job.has_rows() && job.groups >= gemm.lanes
                                   ? (job.groups % gemm.lanes == 0 ? 2 : 3)
                                   : copying);
    };
    return vectors * y * (real(weights) * per_product + moving(forward.out_channels)) +
           x * (shares_input ? (job.has_rows() ? 0 : real(blocks * forward.in_channels))
                             : vectors * moving(forward.in_channels)) +
           real(blocks) * x * cycles_per_pointer + cycles_to_start;
  }

  Boxes::Budget budget(const ConvJob& job, const Machine& machine) const {
    const double pixel = real(pitch) * sizeof(T), tables = 2 * sizeof(T*);
    return {.per_position = real(correlation_count(job) * job.written()) * pixel + tables,
            .per_window_pixel = real(job.summed() * input_pitch) * sizeof(T) + tables,
            .wanted = real(machine.l2_bytes) / 6,
            .most = max_scratch_bytes * 0.45,
            .most_positions = std::clamp<int64_t>(positions_per_task(job, cycles) * blocks, 196, 2048)};
  }
};

}  // namespace anydnn::cpu::depthwise
