// How the forward and backward-data passes cut their work, and what that costs.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/conv/correlation.h"
#include "cpu/conv/planes/cost.h"

namespace anydnn::cpu::planes {

template <class T>
class Blocking {
  ConvJob job_;
  int64_t lanes_, panel_width_;

 public:
  Blocking(const ConvJob& job, const Gemm<T>& gemm, const Machine& machine)
      : job_(job),
        lanes_(gemm.lanes),
        panel_width_(gemm.panel_width),
        taps(job.forward.taps()),
        channels(even_block(job.summed(), longest_sum<T> / taps)),
        rows_at_once(
            even_block(job.written(), std::min(most_rows, most_weights / channels / taps), tile_rows)),
        planes(job, budget(machine), gemm.lanes),
        has_empty_phases(job.is_backward() && std::ranges::any_of(job.forward.axes, [](const Axis& axis) {
                           return last_taps(axis).size() < phase_count(axis);
                         })) {}

  int64_t rows() const { return std::min(rows_at_once, job_.written()); }

  // Such rows of pixels are products of their own, which leave nothing to throw away.
  bool has_long_rows() const {
    return planes.boxes[0].ranges[2].size() >= (rows() > 2 ? 2 : 4) * panel_width_;
  }

  double cycles() const {
    return cycles_to_start +
           real(job_.groups) * planes.boxes.filled() * (cycles_of_products() + cycles_of_moves());
  }

  int64_t taps;
  int64_t channels, rows_at_once;  // at most, in a block of the sum and of the outputs
  Arrangement planes;
  bool has_empty_phases;

 private:
  static constexpr int64_t most_rows = 64 * tile_rows, most_weights = (576 << 10) / sizeof(T);

  Boxes::Budget budget(const Machine& machine) const {
    const double cycles_per_position =
        real(job_.summed() * taps) * real(job_.written() + 4) / 2 / real(lanes_);
    const int64_t shared = positions_per_task(job_, real(job_.forward.pixels()) * cycles_per_position);
    return {.per_position = 0,
            .per_window_pixel = real(Arrangement::phases_of(job_) * channels + rows()) * sizeof(T),
            .wanted = real(machine.working_bytes()) * 0.75,
            .most = max_scratch_bytes * 0.55,
            .most_positions = std::clamp<int64_t>(shared * job_.groups, 400, 8192)};
  }

  // For one box, as are the next three.
  double blocks() const { return real(ceil_div(job_.summed(), channels) * ceil_div(taps, longest_sum<T>)); }
  double busy_phases() const { return real(std::min(correlation_count(job_), taps)); }

  double cycles_of_products() const {
    const Box box = planes.boxes[0];
    const double vectors = real(has_long_rows() ? box.rows() * ceil_div(box.ranges[2].size(), lanes_)
                                                : ceil_div(planes.columns(box), lanes_));
    const double terms = real(job_.summed() * taps), rows = real(job_.written()),
                 products = blocks() * busy_phases();
    const double tiles = real(ceil_div(job_.written(), tile_rows));
    // A few rows cannot hide the loads of planes that overflow L1.
    const double loading = job_.written() < 4 && job_.summed() > 16 ? 2.4 : 1.4;
    return vectors * (terms * (taps > 1 ? 0.28 * rows + loading * tiles : 0.3 * rows + 1.1 * tiles) +
                      products * rows * 2.6) +
           terms * rows * 0.22 + products * real(ceil_div(job_.written(), rows_at_once)) * 1400;
  }

  double cycles_of_moves() const {
    const Box box = planes.boxes[0];
    const int64_t lanes = lanes_, phases = correlation_count(job_),
                  per_image = box.pixels() / box.outer.size();
    double cycles = 0;
    if (!reads_in_place(job_, planes) || per_image % lanes != 0) {
      const double copies = blocks() > 1 ? real(ceil_div(job_.written(), rows_at_once)) * busy_phases() : 1;
      cycles += copies * cycles_to_read(job_, planes, lanes);
    }
    const bool fills = has_empty_phases && has_planes(job_, job_.written());
    if (fills) cycles += cycles_to_move(job_, job_.written(), real(phases), box.pixels(), 1, lanes);
    if (!has_usable_planes(job_, job_.written()) || phases > 1 ||
        (!has_long_rows() && planes.columns(box) != per_image)) {
      const int64_t row = planes.grids[2].halo == 0 && phases == 1 ? per_image : box.ranges[2].size();
      cycles += (fills ? busy_phases() : real(phases)) *
                cycles_to_move(job_, job_.written(), real(box.pixels() / row), row,
                               job_.is_backward() ? job_.forward.axes[2].stride : 1, lanes);
    }
    return cycles;
  }
};

}  // namespace anydnn::cpu::planes
