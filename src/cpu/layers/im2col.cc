// Im2col and its gradient. Under one tap, the columns are a view of the image, so both are copies of boxes.

#include "ops/im2col.h"

#include "cpu/conv/view.h"
#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

template <class T>
class Columns {
 public:
  Columns(const Im2col& im2col, const Request& request, const Machine& machine)
      : gemm_(gemm_for<T>(machine.simd)),
        geometry_{im2col.x[0], im2col.x[1]},
        cycles_(flops(request.problem) / 2) {
    const Dims positions = Rules<Im2col>::positions(im2col);
    Axis* axis = geometry_.axes.data() + 3 - positions.rank();
    for (int a = 0; a < positions.rank(); ++a)
      *axis++ = {im2col.x[a + 2],  positions[a],       im2col.window[a],
                 im2col.stride[a], im2col.dilation[a], im2col.padding[a]};
  }

  void forward(const Call& call) const {
    const View<const T> x(call.tensors[0]);
    const auto alpha = static_cast<T>(call.scalars.alpha), beta = static_cast<T>(call.scalars.beta);
    for_each_block(call, output_sizes(geometry_), [&](const Box& block, Arena) {
      for (int64_t tap = 0; tap < geometry_.taps(); ++tap) {
        const View<T> y = columns_of(call.tensors[1], tap);
        Box inside = block;
        for (size_t a = 0; a < 3; ++a) {
          const Range whole = inside.ranges[a],
                      real = geometry_.axes[a].outputs_inside(geometry_.tap(tap)[a]);
          const int64_t begin = std::clamp(real.begin, whole.begin, whole.end),
                        end = std::clamp(real.end, begin, whole.end);
          for (const Range padding : {Range{whole.begin, begin}, Range{end, whole.end}}) {
            inside.ranges[a] = padding;
            scale_box(gemm_, inside, beta, y);
          }
          inside.ranges[a] = {begin, end};
        }
        if (inside.pixels() > 0) blend_box(gemm_, inside, alpha, under(x, tap, inside), beta, y);
      }
    });
  }

  void backward(const Call& call) const {
    for_each_block(call, input_sizes(geometry_), [&](const Box& block, Arena scratch) {
      const int64_t size = block.pixels() * block.channels.size();
      T* const memory = scratch.take<T>(size);
      std::fill_n(memory, size, T{0});
      const auto sums = View<T>::holding(block, Steps::over_pixels(block, 1, block.pixels()), memory);
      for (int64_t tap = 0; tap < geometry_.taps(); ++tap) {
        Box reaching = block;
        for (size_t a = 0; a < 3; ++a) {
          const Axis& axis = geometry_.axes[a];
          reaching.ranges[a] = steps_inside(axis.input_at(0, geometry_.tap(tap)[a]) - block.ranges[a].begin,
                                            axis.stride, axis.output, block.ranges[a].size());
        }
        if (reaching.pixels() > 0)
          blend_box<T>(gemm_, reaching, 1, columns_of(call.tensors[0], tap), 1, under(sums, tap, reaching));
      }
      blend_box(gemm_, block, static_cast<T>(call.scalars.alpha), sums, static_cast<T>(call.scalars.beta),
                View<T>(call.tensors[1]));
    });
  }

 private:
  // Calls visit(block, scratch) in parallel, for blocks of an image of these sizes that fit the cache.
  void for_each_block(const Call& call, const Point& sizes, const auto& visit) const {
    const std::array totals{sizes[2], sizes[1], sizes[0], geometry_.in_channels, geometry_.batch};
    std::array<int64_t, 5> sides{}, counts{};
    int64_t room = 8192, blocks = 1;
    for (size_t a = 0; a < totals.size(); ++a) {
      sides[a] = even_block(totals[a], a + 1 < totals.size() ? room : 1);
      room /= sides[a];
      blocks *= counts[a] = ceil_div(totals[a], sides[a]);
    }
    parallel_ranges(*call.executor, blocks, cycles_, [&](Range own, Arena scratch) {
      for (int64_t block = own.begin; block < own.end; ++block) {
        std::array<Range, 5> ranges;
        int64_t index = block;
        for (size_t a = 0; a < totals.size(); index /= counts[a++])
          ranges[a] = Range{0, totals[a]}.piece(index % counts[a] * sides[a], sides[a]);
        visit(Box{ranges[4], {ranges[2], ranges[1], ranges[0]}, {0, 1}, ranges[3]}, scratch);
      }
    });
  }

  // One tap's rows of y or dy, as an image.
  View<T> columns_of(const Tensor& tensor, int64_t tap) const {
    const View<T> flat(tensor);
    const int64_t step = flat.strides[2], row = step * geometry_.axes[2].output;
    return View<T>({flat.outer_stride,
                    0,
                    flat.channel_stride * geometry_.taps(),
                    {row * geometry_.axes[1].output, row, step}},
                   flat.data, flat.storage)
        .moved(tap * flat.channel_stride);
  }

  // The pixels that a tap lays over some outputs, in their coordinates.
  template <class U>
  View<U> under(const View<U>& image, int64_t tap, const Box& outputs) const {
    const auto& [depth, height, width] = geometry_.axes;
    const View<U> view = image.sampled(
        geometry_.input_at(outputs.corner(), geometry_.tap(tap)), {depth.stride, height.stride, width.stride},
        {outputs.ranges[0].size(), outputs.ranges[1].size(), outputs.ranges[2].size()});
    return view.moved(-view.offset(0, outputs.corner()));
  }

  Gemm<T> gemm_;
  Geometry geometry_;
  double cycles_;
};

}  // namespace

Offer offer_im2col(const Request& request, const Machine& machine) {
  const auto& im2col = std::get<Im2col>(request.problem.operation);
  return with_compute_type(im2col.dtype, [&]<class T>(T) {
    return Offer{.seconds = seconds_to_stream(request, machine),
                 .run = std::bind_front(
                     request.problem.pass == Pass::forward ? &Columns<T>::forward : &Columns<T>::backward,
                     Columns<T>(im2col, request, machine))};
  });
}

}  // namespace anydnn::cpu
