// Pooling. A thread owns one element of the output, and neighbouring threads own neighbours in memory.
//
// The backward pass gathers: each element of dx visits the windows that hold it, in a fixed order, so it
// needs neither atomics nor a record of the winners.

#include <cstdlib>

#include "cuda/layers/algorithms.h"
#include "cuda/runtime/kernel.cuh"

namespace anydnn::cuda {
namespace {

// Depth, height and width. A problem of lower rank leaves the first ones at size 1.
using Pixel = std::array<Index, 3>;

// The pixels from `first` to `last`, both included, in row-major order.
struct Box {
  Pixel first, last;

  __device__ float size() const {
    return static_cast<float>((last[0] - first[0] + 1) * (last[1] - first[1] + 1) * (last[2] - first[2] + 1));
  }

  // Each returns false once it has run off the box.
  __device__ bool next(Pixel& pixel) const { return move(pixel, 1, first, last); }
  __device__ bool previous(Pixel& pixel) const { return move(pixel, -1, last, first); }

 private:
  __device__ static bool move(Pixel& pixel, int step, const Pixel& from, const Pixel& to) {
#pragma unroll
    for (int axis = 2; axis >= 0; --axis) {
      const bool carries = pixel[axis] == to[axis];
      pixel[axis] = carries ? from[axis] : pixel[axis] + step;
      if (!carries) return true;
    }
    return false;
  }
};

struct Element {
  Index sample, channel;
  Pixel pixel;
};

// One channel of one sample.
struct Plane {
  float* data;
  const std::array<int64_t, 3>& strides;

  __device__ float& operator[](const Pixel& pixel) const {
    return data[pixel[0] * strides[0] + pixel[1] * strides[1] + pixel[2] * strides[2]];
  }
};

class Image {
 public:
  explicit Image(const Tensor& tensor) : data_(tensor.data<float>()) {
    if (!tensor.present()) return;
    const auto stride = [&](int axis) { return loop_over({&tensor}, axis).strides[0]; };
    const int rank = tensor.dims().rank();
    sample_stride_ = stride(0);
    channel_stride_ = stride(1);
    channels_ = Divisor(tensor.dims()[1]);
    for (int axis = 2; axis < rank; ++axis) {
      strides_.at(axis + 3 - rank) = stride(axis);
      sizes_.at(axis + 3 - rank) = Divisor(tensor.dims()[axis]);
    }
    channels_last_ = std::abs(channel_stride_) == 1;
    elements_ = static_cast<Index>(tensor.dims().elements());
  }

  constexpr Index elements() const { return elements_; }

  __device__ Element element(Index index) const {
    Element element{};
    if (channels_last_) element.channel = channels_.take_digit(index);
    for (int axis = 2; axis >= 0; --axis) element.pixel[axis] = sizes_[axis].take_digit(index);
    if (!channels_last_) element.channel = channels_.take_digit(index);
    element.sample = index;
    return element;
  }

  __device__ Plane plane_of(const Element& element) const {
    return {data_ + (element.sample * sample_stride_ + element.channel * channel_stride_), strides_};
  }

 private:
  float* data_;
  int64_t sample_stride_ = 0, channel_stride_ = 0;
  std::array<int64_t, 3> strides_{};
  Divisor channels_;
  std::array<Divisor, 3> sizes_{};
  bool channels_last_ = false;
  Index elements_ = 0;
};

class Windows {
 public:
  explicit Windows(const Pool& pool) : kind_(pool.kind), size_(static_cast<float>(pool.window.elements())) {
    const Dims y = output_dims(pool);
    const int rank = pool.window.rank();
    const auto narrow = [](int64_t value) { return static_cast<Index>(value); };
    for (int axis = 0; axis < rank; ++axis) {
      axes_.at(axis + 3 - rank) = {narrow(pool.x[axis + 2]),   narrow(y[axis + 2]),
                                   narrow(pool.window[axis]),  narrow(pool.stride[axis]),
                                   narrow(pool.padding[axis]), Divisor(pool.stride[axis])};
    }
  }

  __device__ bool take_maxima() const { return kind_ == PoolKind::max; }
  __device__ float divisor(const Box& window) const {
    return kind_ == PoolKind::average ? size_ : window.size();
  }

  // The pixels of x in an output's window. There is at least one.
  __device__ Box window_of(const Pixel& output) const {
    Box box;
    for (int a = 0; a < 3; ++a) {
      const Axis& axis = axes_[a];
      const Index start = output[a] * axis.stride;  // in the padded input
      box.first[a] = std::max(start, axis.padding) - axis.padding;
      box.last[a] = std::min(start + (axis.window - 1 - axis.padding), axis.input - 1);
    }
    return box;
  }

  // The outputs whose windows hold a pixel of x. Returns false if there are none.
  __device__ bool find_holders(const Pixel& input, Box& box) const {
    bool found = true;
    for (int a = 0; a < 3; ++a) {
      const Axis& axis = axes_[a];
      const Index padded = input[a] + axis.padding;
      box.first[a] = padded < axis.window ? 0 : axis.by_stride.quotient(padded - axis.window) + 1;
      box.last[a] = std::min(axis.by_stride.quotient(padded), axis.output - 1);
      found &= box.first[a] <= box.last[a];
    }
    return found;
  }

 private:
  struct Axis {
    Index input = 1, output = 1, window = 1, stride = 1, padding = 0;
    Divisor by_stride{};
  };

  PoolKind kind_;
  float size_;
  std::array<Axis, 3> axes_{};
};

// NaN always wins, and a tie goes to the first.
__device__ bool displaces(float later, float earlier) { return !(later <= earlier) && !std::isnan(earlier); }

// Looking outwards in both directions, most elements soon meet a better one, whatever the order of the
// values. A window of n then costs its elements n log n reads in all, and not n squared.
__device__ bool wins(const Plane& x, const Pixel& pixel, const Box& window) {
  const float value = x[pixel];
  Pixel before = pixel, after = pixel;
  for (bool more_before = true, more_after = true; more_before || more_after;) {
    more_before = more_before && window.previous(before);
    more_after = more_after && window.next(after);
    if ((more_before && !displaces(value, x[before])) || (more_after && displaces(x[after], value)))
      return false;
  }
  return true;
}

__device__ float maximum(const Plane& x, const Box& window) {
  Pixel pixel = window.first;
  float best = x[pixel];
  while (window.next(pixel)) {
    const float value = x[pixel];
    if (displaces(value, best)) best = value;
  }
  return best;
}

// In double, since a window may be a whole image.
template <class Term>
__device__ float sum_over(const Box& box, const Term& term) {
  double sum = 0;
  Pixel pixel = box.first;
  do {
    sum += term(pixel);
  } while (box.next(pixel));
  return static_cast<float>(sum);
}

// Kernels

__global__ void pool_forward(const __grid_constant__ Windows windows, const __grid_constant__ Image input,
                             const __grid_constant__ Image output, Blend blend) {
  if (item_of_thread() >= output.elements()) return;
  const Element own = output.element(item_of_thread());
  const Plane x = input.plane_of(own);
  const Box window = windows.window_of(own.pixel);
  const float result = windows.take_maxima() ? maximum(x, window) : sum_over(window, [&](const Pixel& pixel) {
                                                                      return x[pixel];
                                                                    }) / windows.divisor(window);
  float& y = output.plane_of(own)[own.pixel];
  y = blend(result, y);
}

__global__ void pool_backward(const __grid_constant__ Windows windows, const __grid_constant__ Image input,
                              const __grid_constant__ Image output_gradient,
                              const __grid_constant__ Image input_gradient, Blend blend) {
  if (item_of_thread() >= input_gradient.elements()) return;
  const Element own = input_gradient.element(item_of_thread());
  const Plane dy = output_gradient.plane_of(own);
  const auto share_of = [&](const Pixel& output) {
    const Box window = windows.window_of(output);
    if (!windows.take_maxima()) return dy[output] / windows.divisor(window);
    return wins(input.plane_of(own), own.pixel, window) ? dy[output] : 0;
  };
  Box holders;
  const float result = windows.find_holders(own.pixel, holders) ? sum_over(holders, share_of) : 0;
  float& dx = input_gradient.plane_of(own)[own.pixel];
  dx = blend(result, dx);
}

// Launchers

void forward(const Windows& windows, const Call& call) {
  const Image x(call.tensors[0]), y(call.tensors[1]);
  launch(stream_of(call), grid_over(y.elements()), pool_forward, windows, x, y, Blend(call.scalars));
}

void backward(const Windows& windows, const Call& call) {
  const Image x(call.tensors[0]), dy(call.tensors[1]), dx(call.tensors[2]);
  launch(stream_of(call), grid_over(dx.elements()), pool_backward, windows, x, dy, dx, Blend(call.scalars));
}

}  // namespace

Offer offer_pool(const Request& request, const Gpu& gpu) {
  const auto& pool = std::get<Pool>(request.problem.operation);
  const auto run = request.problem.pass == Pass::forward ? forward : backward;
  return {.seconds = seconds_to_stream(gpu, pool.x, 2),
          .run = [run, windows = Windows(pool)](const Call& call) { run(windows, call); }};
}

}  // namespace anydnn::cuda
