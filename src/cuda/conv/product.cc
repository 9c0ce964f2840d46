#include "cuda/conv/product.h"

#include <cstdlib>

#include "cuda/runtime/quads.h"

namespace anydnn::cuda {
namespace {

using Run = std::function<void(const Product&)>;
using Turned = std::array<bool, 3>;

// The loops that one index of a product runs through. Their strides are an offset and three coordinates.
struct Loops {
  std::array<Loop, 3> spatial{};
  Loop other{};  // over the batch or the channels

  Nest nest(bool other_is_innermost = false) const {
    Nest nest;
    if (other_is_innermost) nest.enclose(other);
    for (size_t a = 3; a-- > 0;) nest.enclose(spatial[a]);
    if (!other_is_innermost) nest.enclose(other);
    return nest;
  }
};

Nest single(int64_t size, int64_t stride) { return Loops{.other = {size, {stride}}}.nest(); }

// An image, whose outer axis is the batch, or a filter, whose outer axis is the output channels.
struct View {
  float* data;
  int64_t outer_stride, channel_stride;
  Point strides{};

  explicit View(const Tensor& tensor)
      : data(tensor.data<float>()),
        outer_stride(loop_over({&tensor}, 0).strides[0]),
        channel_stride(loop_over({&tensor}, 1).strides[0]) {
    const int rank = tensor.dims().rank();
    for (int axis = 2; axis < rank; ++axis)
      strides.at(axis + 3 - rank) = loop_over({&tensor}, axis).strides[0];
  }

  Loops loops(const Geometry& geometry, int64_t Axis::*size, const Loop& other) const {
    Loops loops{.other = other};
    for (size_t a = 0; a < 3; ++a) loops.spatial[a] = {geometry.axes[a].*size, {strides[a]}};
    return loops;
  }
  Nest pixels(const Geometry& geometry) const {
    return loops(geometry, &Axis::output, {geometry.batch, {outer_stride}}).nest();
  }
  // In the order that a dense filter has them, which is also the order of the sums.
  Nest taps(const Geometry& geometry, Layout layout) const {
    return loops(geometry, &Axis::taps, {geometry.in_channels, {channel_stride}})
        .nest(layout == Layout::nhwc);
  }
};

// Whether threads that step through `a` use more of the memory that they fetch than they would in `b`.
bool is_denser(const Nest& a, const Nest& b) {
  const auto density = [](const Loop& loop) {
    return static_cast<double>(std::min<int64_t>(loop.size, 8)) /
           static_cast<double>(std::max<int64_t>(std::abs(loop.strides[0]), 1));
  };
  return a.elements() > 1 && (b.elements() <= 1 || density(a[0]) > density(b[0]));
}

// Completes `factor`, which comes with its data, origin, group stride and bounds.
Factor mapped(Factor factor, const Nest& lines, const Nest& steps) {
  factor.lines = Factor::Map(lines);
  factor.steps = Factor::Map(steps);
  factor.line_count = static_cast<Index>(lines.elements());
  factor.steps_are_neighbours = is_denser(steps, lines);

  const Nest& along = factor.steps_are_neighbours ? steps : lines;
  const bool moves_in_image =
      along[0].strides[1] != 0 || along[0].strides[2] != 0 || along[0].strides[3] != 0;
  factor.in_quads = comes_in_quads(along, factor.steps_are_neighbours ? lines : steps, 0) &&
                    !moves_in_image && starts_a_quad(factor.data) && factor.origin[0] % quad == 0 &&
                    factor.group_stride % quad == 0;
  return factor;
}

Destination destination(float* data, const Nest& rows, const Nest& columns, int64_t group_stride) {
  return {data, Indexer<1, 4>(rows), Indexer<1, 4>(columns), group_stride, is_denser(columns, rows)};
}

// The matrix that im2col would make of an image.
struct Patches {
  Factor factor;
  Nest pixels, taps;

  Patches(const View& image, const Geometry& geometry, Layout layout, bool batch_is_innermost = false)
      : factor{.data = image.data, .group_stride = geometry.in_channels * image.channel_stride} {
    Loops pixel_loops{.other = {geometry.batch, {image.outer_stride}}};
    Loops tap_loops{.other = {geometry.in_channels, {image.channel_stride}}};
    for (size_t a = 0; a < 3; ++a) {
      const Axis& axis = geometry.axes[a];
      pixel_loops.spatial[a] = {axis.output, {axis.stride * image.strides[a]}};
      tap_loops.spatial[a] = {axis.taps, {axis.dilation * image.strides[a]}};
      factor.origin[0] -= axis.padding * image.strides[a];
      // An axis without padding needs no coordinate, and its loops may then merge with their neighbours.
      if (!axis.reads_padding()) continue;
      pixel_loops.spatial[a].strides[a + 1] = axis.stride;
      tap_loops.spatial[a].strides[a + 1] = axis.dilation;
      factor.origin[a + 1] = -axis.padding;
      factor.bounds[a] = static_cast<uint32_t>(axis.input);
    }
    pixels = pixel_loops.nest(batch_is_innermost);
    taps = tap_loops.nest(layout == Layout::nhwc);
  }
};

// The forward pass, or a phase of backward data. The filter slides over the input, and pixels are rows.
//
// Where the input is far shorter than the filter, nearly all those terms would be padding. Such an axis is
// turned: the input slides over the filter, and the output's pixels, in reverse, go with the columns.
struct Correlation {
  Geometry over_input, over_filter;
  Turned turned;

  Correlation(const Geometry& geometry, const Turned& turned_axes)
      : over_input(geometry), over_filter{geometry.out_channels, geometry.in_channels}, turned(turned_axes) {
    for (size_t a = 0; a < 3; ++a) {
      const Axis& axis = geometry.axes[a];
      over_filter.axes[a] = {.input = axis.taps, .taps = axis.taps};
      if (!turned[a]) continue;
      over_input.axes[a] = {.input = axis.input, .taps = axis.input};
      over_filter.axes[a] = {.input = axis.taps,
                             .output = axis.output,
                             .taps = axis.input,
                             .padding = axis.output - 1 - axis.padding};
    }
  }

  Extents extents(int64_t groups) const {
    return {groups, over_input.pixels(), over_filter.pixels(), over_input.depth()};
  }

  Product product(const Conv& conv, const View& input, const View& filter, int64_t filter_group_stride,
                  View output) const {
    for (size_t a = 0; a < 3; ++a) {
      if (!turned[a]) continue;
      output.data += (over_filter.axes[a].output - 1) * output.strides[a];
      output.strides[a] *= -1;
    }
    const bool channels_last = conv.layout == Layout::nhwc;
    const Patches left(input, over_input, conv.layout);
    Patches right(filter, over_filter, conv.layout, channels_last);
    right.factor.group_stride = filter_group_stride;
    const Nest columns =
        output.loops(over_filter, &Axis::output, {over_filter.batch, {output.channel_stride}})
            .nest(channels_last);
    return {.extents = extents(conv.groups),
            .left = mapped(left.factor, left.pixels, left.taps),
            .right = mapped(right.factor, right.pixels, right.taps),
            .output = destination(output.data, output.pixels(over_input), columns,
                                  over_filter.batch * output.channel_stride)};
  }

  bool reads_padding() const {
    return std::ranges::any_of(over_input.axes, &Axis::reads_padding) ||
           std::ranges::any_of(over_filter.axes, &Axis::reads_padding);
  }
};

void forward(const Conv& conv, const Geometry& geometry, const Call& call, const Run& run) {
  const auto& [x, w, bias, z, y] = call.operands<5>();
  const Tensor prepared(reinterpret_cast<float*>(call.prepared), conv.w, conv.layout);
  const View filter(as_correlated(w.present() ? w : prepared, conv.mode));
  Product product = Correlation(geometry, {})
                        .product(conv, View(x), filter, geometry.out_channels * filter.outer_stride, View(y));
  product.bias = PerChannel(bias);
  product.blend = Blend(call.scalars);
  run(product);
}

// Calls visit(phase) for those that have both taps and elements.
void for_each_phase(const Axis& axis, const auto& visit) {
  const Range taps = last_taps(axis);
  for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
    if (const Phase phase = phase_ending_at(axis, tap); phase.axis.output > 0) visit(phase);
  }
}

// The phases of backward data that have work, and the largest of them along each axis.
struct PhaseSummary {
  int64_t count = 1;
  Geometry largest;
  Turned turned{};

  explicit PhaseSummary(const Geometry& forward)
      : largest{forward.batch, forward.out_channels, forward.in_channels} {
    for (size_t a = 0; a < 3; ++a) {
      Axis& most = largest.axes[a];
      int64_t phases = 0;
      for_each_phase(forward.axes[a], [&](const Phase& phase) {
        ++phases;
        most.output = std::max(most.output, phase.axis.output);
        most.taps = std::max(most.taps, phase.axis.taps);
        most.dilation = phase.axis.dilation;
      });
      count *= phases;
      most.input = forward.axes[a].output;
      turned[a] = most.dilation == 1 && 2 * most.input < most.taps;
    }
  }
};

void backward_data(const Conv& conv, const Geometry& forward, int64_t phases, const Turned& turned,
                   const Call& call, const Run& run) {
  const View dy(call.tensors[0]), w(as_correlated(call.tensors[1], conv.mode)), dx(call.tensors[2]);
  Blend blend(call.scalars);
  const auto run_phase = [&](const std::array<Phase, 3>& phase, const Turned& turned_axes) {
    Geometry geometry{forward.batch, forward.out_channels, forward.in_channels};
    View filter = w, output = dx;
    std::swap(filter.outer_stride, filter.channel_stride);
    for (size_t a = 0; a < 3; ++a) {
      geometry.axes[a] = phase[a].axis;
      filter.data += phase[a].last_tap * w.strides[a];
      filter.strides[a] *= phase[a].axis.taps > 1 ? -phase[a].tap_step : 0;
      output.data += phase[a].offset * dx.strides[a];
      output.strides[a] *= phase[a].axis.taps > 0 && phase[a].axis.output > 1 ? forward.axes[a].stride : 1;
    }
    const Correlation correlation(geometry, turned_axes);
    Product product = correlation.product(conv, dy, filter, forward.out_channels * w.outer_stride, output);
    product.blend = blend;
    product.padding_is_absent = correlation.reads_padding();
    run(product);
  };

  // A long stride leaves most phases without taps. One empty sum over all of dx stands for them.
  if (phases < phase_count(forward)) {
    const auto whole = [&](size_t a) { return Phase{.axis = {.output = forward.axes[a].input, .taps = 0}}; };
    run_phase({whole(0), whole(1), whole(2)}, {});
    blend.beta = 1;
  }
  for_each_phase(forward.axes[0], [&](const Phase& depth) {
    for_each_phase(forward.axes[1], [&](const Phase& height) {
      for_each_phase(forward.axes[2], [&](const Phase& width) { run_phase({depth, height, width}, turned); });
    });
  });
}

Product backward_filter(const Conv& conv, const Geometry& geometry, const Extents& extents,
                        const Call& call) {
  const View x(call.tensors[0]), dy(call.tensors[1]), dw(as_correlated(call.tensors[2], conv.mode));
  const int64_t filters = geometry.out_channels;
  const Patches patches(x, geometry, conv.layout);
  return {.extents = extents,
          .left = mapped(patches.factor, patches.taps, patches.pixels),
          .right = mapped({.data = dy.data, .group_stride = filters * dy.channel_stride},
                          single(filters, dy.channel_stride), dy.pixels(geometry)),
          .output = destination(dw.data, dw.taps(geometry, conv.layout), single(filters, dw.outer_stride),
                                filters * dw.outer_stride),
          .blend = Blend(call.scalars)};
}

Product matrix_product(const Extents& extents, const Call& call) {
  const View a(call.tensors[0]), b(call.tensors[1]), c(call.tensors[2]);
  const auto [groups, rows, columns, depth] = extents;
  return {.extents = extents,
          .left = mapped({.data = a.data}, single(rows, a.outer_stride), single(depth, a.channel_stride)),
          .right = mapped({.data = b.data}, single(columns, b.channel_stride), single(depth, b.outer_stride)),
          .output = destination(c.data, single(rows, c.outer_stride), single(columns, c.channel_stride), 0),
          .blend = Blend(call.scalars)};
}

}  // namespace

Products::Products(const Problem& problem) : problem_(problem) {
  if (const auto* matmul = std::get_if<Matmul>(&problem.operation)) {
    largest_ = {1, matmul->a[0], matmul->b[1], matmul->a[1]};
    return;
  }
  const auto& conv = std::get<Conv>(problem.operation);
  geometry_ = geometry_of(conv, output_dims(conv));
  if (problem.pass == Pass::backward_filter) {
    largest_ = {conv.groups, geometry_.depth(), geometry_.out_channels, geometry_.pixels()};
  } else if (problem.pass == Pass::backward_data) {
    const PhaseSummary phases(geometry_);
    turned_ = phases.turned;
    largest_ = Correlation(phases.largest, turned_).extents(conv.groups);
    count_ = phases.count;
  } else {
    largest_ = Correlation(geometry_, {}).extents(conv.groups);
  }
}

void Products::for_each(const Call& call, const Run& run) const {
  const auto* conv = std::get_if<Conv>(&problem_.operation);
  if (conv == nullptr) return run(matrix_product(largest_, call));
  if (problem_.pass == Pass::backward_filter) return run(backward_filter(*conv, geometry_, largest_, call));
  if (problem_.pass == Pass::backward_data)
    return backward_data(*conv, geometry_, count_, turned_, call, run);
  forward(*conv, geometry_, call, run);
}

}  // namespace anydnn::cuda
