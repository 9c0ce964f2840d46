// A strided 1x1 convolution in NCHW as one at stride 1, on a copy of the pixels that it reads.
//
// Picking pixels out of short rows is slow, and the other algorithms do it again for each block of filters.
//
// Takes:  the forward direction and the filter gradient, given workspace for the copy.
// Loses:  with few filters.

#include "cpu/conv/algorithms.h"
#include "cpu/conv/planes/cost.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

constexpr int64_t most_bytes = int64_t{32} << 20;

template <class T>
void subsample(const ConvJob& job, Simd simd, const Tensor& x, const Tensor& copy, double cycles,
               Executor& executor) {
  const auto& [depth, height, width] = job.forward.axes;
  const View<const T> from =
      View<const T>(x).sampled({}, {depth.stride, height.stride, width.stride}, output_sizes(job.forward));
  const Range channels{0, job.groups * job.forward.in_channels};
  const int64_t parts = ceil_div(task_count(executor, cycles), job.forward.batch);
  parallel_for(executor, job.forward.batch * parts, [&](int64_t task, Arena) {
    const Box box{{task / parts, task / parts + 1},
                  {{{0, depth.output}, {0, height.output}, {0, width.output}}},
                  {0, 1},
                  channels.part(task % parts, parts)};
    copy_box(gemm_for<T>(simd), box, from, View<T>(copy));
  });
}

// It never declines.
Offer offer_at_stride_1(ConvJob job, const Machine& machine) {
  for (Axis& axis : job.forward.axes) axis = {.input = axis.output, .output = axis.output};
  if (job.direction == Direction::backward_filter) return offer_pixel_sum(job, machine);
  Offer rows = offer_implicit_gemm(job, machine), planes = offer_planes(job, machine);
  return planes.declined.empty() && planes.seconds < rows.seconds ? planes : rows;
}

}  // namespace

Offer offer_subsampled(const ConvJob& job, const Machine& machine) {
  const Geometry& forward = job.forward;
  const auto is_cropped = [](const Axis& axis) { return axis.padding != 0 || axis.reads_padding(); };
  if (job.layout != Layout::nchw || forward.taps() > 1 || forward.axes[2].stride == 1 || job.is_backward() ||
      job.is_empty() || std::ranges::any_of(forward.axes, is_cropped))
    return decline(
        "is for passes that read NCHW under a 1x1 filter, at a stride along the width and without padding");
  if (job.math == Math::strict)
    return decline("limits the batch, and under strict math the algorithm may not follow that");
  const int64_t channels = job.groups * forward.in_channels;
  const int64_t bytes =
      Arena::bytes_for<std::byte>(forward.pixels() * channels * static_cast<int64_t>(size_of(job.dtype)));
  if (bytes > most_bytes) return decline("copies at most {} MiB", most_bytes >> 20);

  ConvJob rest = job;
  rest.workspace_budget = std::max<int64_t>(0, job.workspace_budget - bytes);
  Offer offer = offer_at_stride_1(rest, machine);
  const Axis& width = forward.axes[2];
  const double cycles =
      8000 + planes::cycles_to_move(
                 job, channels, real(forward.pixels() / width.output), width.output, width.stride,
                 with_compute_type(job.dtype, [&]<class T>(T) { return gemm_for<T>(machine.simd).lanes; }));
  offer.seconds += (cycles + machine.streaming_cycles(real(2 * bytes))) / Machine::cycles_per_second;
  offer.workspace_bytes += static_cast<size_t>(bytes);
  offer.run = [=, simd = machine.simd, run = std::move(offer.run)](const Call& call) {
    const size_t operand = job.direction == Direction::backward_filter && job.transposed ? 1 : 0;
    const Tensor& x = call.tensors[operand];
    Dims dims = x.dims();
    for (int axis = 2; axis < dims.rank(); ++axis)
      dims[axis] = job.forward.axes[static_cast<size_t>(axis + 3 - dims.rank())].output;
    Call dense = call;
    dense.tensors[operand] = Tensor(call.workspace, job.dtype, dims, dense_strides(dims));
    dense.workspace += bytes;
    with_compute_type(job.dtype, [&]<class T>(T) {
      subsample<T>(job, simd, x, dense.tensors[operand], cycles, *call.executor);
    });
    run(dense);
  };
  return offer;
}

}  // namespace anydnn::cpu
