// A convolution's tensors as CPU algorithms see them: groups, three spatial axes, any strides and storage.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>

#include "cpu/gemm/fetcher.h"
#include "cpu/gemm/gemm.h"
#include "ops/conv_geometry.h"

namespace anydnn::cpu {

// Some elements of a tensor. Channels are counted within a group.
struct Box {
  Range outer{0, 1};
  std::array<Range, 3> ranges{{{0, 1}, {0, 1}, {0, 1}}};
  Range groups{0, 1};
  Range channels{0, 1};

  Point corner() const { return {ranges[0].begin, ranges[1].begin, ranges[2].begin}; }
  int64_t rows() const { return outer.size() * ranges[0].size() * ranges[1].size(); }
  int64_t pixels() const { return rows() * ranges[2].size(); }
  bool operator==(const Box&) const = default;

  Box with(Range some_groups, Range some_channels) const {
    return {outer, ranges, some_groups, some_channels};
  }
  Box from_origin() const {
    return {{0, outer.size()},
            {{{0, ranges[0].size()}, {0, ranges[1].size()}, {0, ranges[2].size()}}},
            groups,
            channels};
  }
  // The part that lies within an image of these sizes.
  Box within(const Point& sizes) const;

  // Calls visit(outer, first pixel) for each row.
  void for_each_row(const auto& visit) const {
    for (int64_t n = outer.begin; n < outer.end; ++n) {
      for (int64_t d = ranges[0].begin; d < ranges[0].end; ++d) {
        for (int64_t h = ranges[1].begin; h < ranges[1].end; ++h) visit(n, Point{d, h, ranges[2].begin});
      }
    }
  }
};

// All taps of some output channels, for some input channels.
inline Box filter_box(const Geometry& geometry, Range outputs, Range inputs) {
  const auto& [depth, height, width] = geometry.axes;
  return {outputs, {{{0, depth.taps}, {0, height.taps}, {0, width.taps}}}, {0, 1}, inputs};
}

// In elements. The outer axis is an image's batch, or a filter's output channels.
struct Steps {
  int64_t outer_stride = 0;
  int64_t group_stride = 0;
  int64_t channel_stride = 1;
  Point strides{};

  // With the box's pixels in row-major order.
  static Steps over_pixels(const Box& box, int64_t pixel_stride, int64_t channel_stride,
                           int64_t group_stride = 0) {
    const int64_t row = box.ranges[2].size() * pixel_stride, plane = box.ranges[1].size() * row;
    return {box.ranges[0].size() * plane, group_stride, channel_stride, {plane, row, pixel_stride}};
  }

  int64_t offset(int64_t outer, const Point& point, int64_t channel = 0, int64_t group = 0) const {
    return outer * outer_stride + point[0] * strides[0] + point[1] * strides[1] + point[2] * strides[2] +
           channel * channel_stride + group * group_stride;
  }
  int64_t offset(const Box& box) const {
    return offset(box.outer.begin, box.corner(), box.channels.begin, box.groups.begin);
  }
};

Steps steps_of(const Tensor& tensor);

template <class T>
struct View : Steps {
  ByteOf<T>* data = nullptr;
  Storage storage = Storage::native;

  View() = default;
  View(const Steps& steps, ByteOf<T>* first, Storage held_as) : Steps(steps), data(first), storage(held_as) {}
  View(const Steps& steps, T* first) : View(steps, reinterpret_cast<ByteOf<T>*>(first), Storage::native) {}
  explicit View(const Tensor& tensor)
      : View(steps_of(tensor), tensor.data<std::byte>(), storage_of(tensor.dtype())) {}
  template <class U>  // NOLINTNEXTLINE(google-explicit-constructor)
  View(const View<U>& other) : View(other, other.data, other.storage) {}

  // Of an image with this many channels in each group.
  static View grouped(const Tensor& image, int64_t channels) {
    View view(image);
    view.group_stride = channels * view.channel_stride;
    return view;
  }

  // Of memory that holds just a box, yet takes the coordinates of the whole.
  static View holding(const Box& box, const Steps& steps, T* memory) {
    return View(steps, memory).moved(-steps.offset(box));
  }

  bool present() const { return data != nullptr; }
  // Whether kernels can use the channels of each pixel as they lie.
  bool has_rows() const { return storage == Storage::native && channel_stride == 1; }

  View moved(int64_t elements) const { return {*this, data + elements * element_bytes<T>(storage), storage}; }
  View of_group(int64_t group) const { return present() ? moved(group * group_stride) : *this; }

  // `counts` pixels along each axis, `steps` apart from `first` on.
  View sampled(const Point& first, const Point& steps, const Point& counts) const {
    if (!present() || counts[0] <= 0 || counts[1] <= 0 || counts[2] <= 0) return *this;
    View view = moved(offset(0, first));
    for (size_t a = 0; a < 3; ++a) view.strides[a] *= counts[a] > 1 ? steps[a] : 0;
    return view;
  }

  T* at(int64_t outer, const Point& point, int64_t channel = 0, int64_t group = 0) const {
    return reinterpret_cast<T*>(moved(offset(outer, point, channel, group)).data);
  }

  // Pixels by channels, from the given one on along the width.
  Stored<T> row_from(int64_t outer, const Point& point, int64_t channel, int64_t step = 1) const {
    return {moved(offset(outer, point, channel)).data, step * strides[2], channel_stride, storage};
  }
};

// to = alpha * from + beta * to within the box, without reading `to` if beta is 0.
template <class T>
void blend_box(const Gemm<T>& gemm, const Box& box, T alpha, const std::type_identity_t<View<const T>>& from,
               T beta, const View<T>& to);

template <class T>
void copy_box(const Gemm<T>& gemm, const Box& box, const std::type_identity_t<View<const T>>& from,
              const View<T>& to) {
  blend_box<T>(gemm, box, 1, from, 0, to);
}

// Without reading the values if the factor is 0.
template <class T>
void scale_box(const Gemm<T>& gemm, const Box& box, T factor, const View<T>& values);

template <class T>
void activate_box(const Gemm<T>& gemm, const Box& box, const View<T>& values, Nonlinearity function);

template <class T>
bool all_finite(const Gemm<T>& gemm, const Box& box, const std::type_identity_t<View<const T>>& values);

// With several groups, the box has all their channels.
template <class T>
void fetch_box(Fetcher& fetcher, const Box& box, const View<T>& image) {
  const int64_t channels = box.groups.size() * box.channels.size();
  for (int64_t n = box.outer.begin; n < box.outer.end && box.pixels() > 0; ++n) {
    for (int64_t d = box.ranges[0].begin; d < box.ranges[0].end; ++d) {
      fetcher.add(box.ranges[2].size(), channels,
                  image.of_group(box.groups.begin)
                      .row_from(n, {d, box.ranges[1].begin, box.ranges[2].begin}, box.channels.begin),
                  box.ranges[1].size(), image.strides[1]);
    }
  }
}

// Joins neighbouring axes that a pointwise convolution walks as one, in all its images, into a longer width.
// The order of the pixels stays, and so do the results. Null images are left out.
void join_axes(Geometry& geometry, std::initializer_list<Steps*> images);

}  // namespace anydnn::cpu
