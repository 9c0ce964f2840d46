// What a request for a convolution comes down to. Whether transposed or true, each pass is one of the three
// sums of an ordinary cross-correlation, and algorithms know only those.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/algorithm.h"
#include "cpu/conv/view.h"
#include "ops/conv.h"

namespace anydnn::cpu {

inline double real(int64_t value) { return static_cast<double>(value); }

enum class Direction { forward, backward_data, backward_filter };

struct ConvJob {
  ConvJob(const Request& request, const Machine& machine)
      : ConvJob(std::get<Conv>(request.problem.operation), request, machine) {}

  bool is_backward() const { return direction == Direction::backward_data; }
  bool is_prepared() const { return pass == Pass::inference; }
  bool is_empty() const { return forward.pixels() == 0 || std::ranges::count(input_sizes(forward), 0) > 0; }
  // Whether the images, if they come as planned, are of the type that is computed with and have channels
  // last.
  bool has_rows() const { return layout == Layout::nhwc && storage_of(dtype) == Storage::native; }

  // The channels of one group that each output sums over, and those that are written.
  int64_t summed() const { return is_backward() ? forward.out_channels : forward.in_channels; }
  int64_t written() const { return is_backward() ? forward.in_channels : forward.out_channels; }

  // Prepared weights come from memory, as they do in a whole model. Products hide only some of that.
  double cycles_waiting_for_weights() const {
    const double bytes =
        real(groups * forward.out_channels * forward.depth()) * static_cast<double>(size_of(dtype));
    return is_prepared() ? 0.6 * bytes / Machine::memory_bytes_per_cycle : 0;
  }

  Geometry forward;
  int64_t groups;
  Pass pass;
  Direction direction;
  bool transposed;
  ConvMode mode;
  Nonlinearity activation;
  Layout layout;
  DataType dtype;
  Math math;
  int64_t workspace_budget;  // as a number that is safe to compute with
  bool is_large = false;     // the images come from memory
  bool streams = false;      // and the output would not stay in cache either

 private:
  ConvJob(const Conv& conv, const Request& request, const Machine& machine)
      : forward(geometry_of(conv, Rules<Conv>::y_dims(conv))),
        groups(conv.groups),
        pass(request.problem.pass),
        direction(pass == Pass::backward_filter                      ? Direction::backward_filter
                  : (pass == Pass::backward_data) != conv.transposed ? Direction::backward_data
                                                                     : Direction::forward),
        transposed(conv.transposed),
        mode(conv.mode),
        activation{conv.activation, conv.coefficient.value_or(0)},
        layout(conv.layout),
        dtype(conv.dtype),
        math(request.math),
        workspace_budget(static_cast<int64_t>(std::min(anydnn::workspace_budget(request), size_t{1} << 56))) {
    const auto bytes = [&](const Point& sizes, int64_t channels) {
      return real(forward.batch * groups * channels) * real(sizes[0] * sizes[1] * sizes[2]) *
             static_cast<double>(size_of(dtype));
    };
    const double x = bytes(input_sizes(forward), forward.in_channels),
                 y = bytes(output_sizes(forward), forward.out_channels);
    is_large = machine.overflows_cache(1.5 * (x + y));
    streams = machine.overflows_cache(x + y) && machine.overflows_cache(2 * (is_backward() ? x : y));
  }
};

// The view of w or dw.
template <class T>
View<T> filter_view(const ConvJob& job, const Tensor& filter) {
  View<T> view(as_correlated(filter, job.mode));
  view.group_stride = job.forward.out_channels * view.outer_stride;
  return view;
}

}  // namespace anydnn::cpu
