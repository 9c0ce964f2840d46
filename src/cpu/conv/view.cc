#include "cpu/conv/view.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "core/nest.h"

namespace anydnn::cpu {
namespace {

// Covers a box of two views with matrices that are contiguous in each, if any are.
// Calls visit(rows, columns, in the first, in the second).
template <class A, class B>
void for_each_matrix(const Box& box, View<A> first, View<B> second, const auto& visit) {
  if (box.pixels() <= 0 || box.groups.empty() || box.channels.empty()) return;
  int64_t in_first = first.offset(box), in_second = second.offset(box);
  // A loop that runs backwards through the first is turned round.
  std::array<Loop, 6> loops;
  size_t count = 0;
  const auto add = [&](Range range, int64_t a, int64_t b) {
    if (range.size() == 1) return;
    if (a < 0) {
      in_first += (range.size() - 1) * std::exchange(a, -a);
      in_second += (range.size() - 1) * std::exchange(b, -b);
    }
    loops[count++] = {range.size(), {a, b}};
  };
  add(box.channels, first.channel_stride, second.channel_stride);
  add(box.groups, first.group_stride, second.group_stride);
  for (size_t a = 3; a-- > 0;) add(box.ranges[a], first.strides[a], second.strides[a]);
  add(box.outer, first.outer_stride, second.outer_stride);
  const Nest nest = Nest::sorted({loops.data(), count});

  // The matrix is the first's innermost loop, by the second's if that is another, or else by the next.
  int across = 1;
  for (int level = 2; level < nest.depth() && nest[0].strides[1] != 1; ++level) {
    if (std::abs(nest[level].strides[1]) < std::abs(nest[across].strides[1])) across = level;
  }
  const Loop &rows = nest[across], &columns = nest[0];
  const auto walk = [&](const auto& self, int level, int64_t a, int64_t b) -> void {
    if (level == across) --level;
    if (level <= 0) {
      return visit(rows.size, columns.size,
                   Stored<A>{first.moved(a).data, rows.strides[0], columns.strides[0], first.storage},
                   Stored<B>{second.moved(b).data, rows.strides[1], columns.strides[1], second.storage});
    }
    for (int64_t i = 0; i < nest[level].size; ++i)
      self(self, level - 1, a + i * nest[level].strides[0], b + i * nest[level].strides[1]);
  };
  walk(walk, nest.depth() - 1, in_first, in_second);
}

}  // namespace

Box Box::within(const Point& sizes) const {
  Box box = *this;
  for (size_t a = 0; a < 3; ++a) {
    box.ranges[a] = {std::clamp<int64_t>(ranges[a].begin, 0, sizes[a]),
                     std::clamp<int64_t>(ranges[a].end, 0, sizes[a])};
  }
  return box;
}

Steps steps_of(const Tensor& tensor) {
  const int rank = tensor.dims().rank();
  const auto stride = [&](int axis, int64_t if_single) {
    return axis < rank && tensor.dims()[axis] > 1 ? tensor.strides()[axis] : if_single;
  };
  Steps steps{.outer_stride = stride(0, 0), .channel_stride = stride(1, 1)};
  for (int axis = 2; axis < rank; ++axis)
    steps.strides[static_cast<size_t>(axis + 3 - rank)] = stride(axis, 0);
  return steps;
}

template <class T>
void blend_box(const Gemm<T>& gemm, const Box& box, T alpha, const std::type_identity_t<View<const T>>& from,
               T beta, const View<T>& to) {
  for_each_matrix(box, from, to, [&](int64_t rows, int64_t columns, const auto& source, const auto& target) {
    gemm.blend(rows, columns, alpha, source, beta, target);
  });
}

template <class T>
void scale_box(const Gemm<T>& gemm, const Box& box, T factor, const View<T>& values) {
  static constexpr T zero = 0;
  for_each_matrix(box, values, values,
                  [&](int64_t rows, int64_t columns, const Stored<T>& some, const auto&) {
                    gemm.blend(rows, columns, 1, {&zero, 0, 0}, factor, some);
                  });
}

template <class T>
void activate_box(const Gemm<T>& gemm, const Box& box, const View<T>& values, Nonlinearity function) {
  for_each_matrix(box, values, values,
                  [&](int64_t rows, int64_t columns, const Stored<T>& some, const auto&) {
                    gemm.activate(rows, columns, some.matrix(), function);
                  });
}

template <class T>
bool all_finite(const Gemm<T>& gemm, const Box& box, const std::type_identity_t<View<const T>>& values) {
  bool is_finite = true;
  for_each_matrix(box, values, values, [&](int64_t rows, int64_t columns, const auto& some, const auto&) {
    is_finite = is_finite && gemm.all_finite(rows, columns, some);
  });
  return is_finite;
}

void join_axes(Geometry& geometry, std::initializer_list<Steps*> images) {
  Axis& width = geometry.axes[2];
  if (!width.is_pointwise()) return;
  const auto absorb = [&](int64_t size, const auto& stride_of) {
    for (Steps* image : images) {
      if (image == nullptr || size == 1) continue;
      if (width.output == 1) image->strides[2] = stride_of(*image);
      if (stride_of(*image) != width.output * image->strides[2]) return false;
    }
    width.input = width.output *= size;
    return true;
  };
  for (const size_t a : {size_t{1}, size_t{0}}) {
    Axis& axis = geometry.axes[a];
    if (!axis.is_pointwise() || !absorb(axis.output, [a](const Steps& image) { return image.strides[a]; }))
      return;
    axis = {};
  }
  if (geometry.batch > 0 && absorb(geometry.batch, [](const Steps& image) { return image.outer_stride; }))
    geometry.batch = 1;
}

template void blend_box(const Gemm<float>&, const Box&, float, const View<const float>&, float,
                        const View<float>&);
template void blend_box(const Gemm<double>&, const Box&, double, const View<const double>&, double,
                        const View<double>&);
template void scale_box(const Gemm<float>&, const Box&, float, const View<float>&);
template void scale_box(const Gemm<double>&, const Box&, double, const View<double>&);
template void activate_box(const Gemm<float>&, const Box&, const View<float>&, Nonlinearity);
template void activate_box(const Gemm<double>&, const Box&, const View<double>&, Nonlinearity);
template bool all_finite(const Gemm<float>&, const Box&, const View<const float>&);
template bool all_finite(const Gemm<double>&, const Box&, const View<const double>&);

}  // namespace anydnn::cpu
