// Bilinear sampling. The pixels that a run of points lies between are worked out in double, and serve a
// block of channels: a vector of them at a time if they lie side by side, and otherwise one.
//
// A task owns its channels of dx, and adds the points to them in order. Half types add up in scratch, and
// so go over the points once for each 16384 pixels of x.

#include <cmath>

#include "cpu/conv/view.h"
#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"
#include "cpu/runtime/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/grid_sample.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/simd/half-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t points_at_once = 128, channels_at_once = 64;

template <class T>
struct Point {
  int64_t top, left;
  T down, across;   // how far it is from those; NaN for a point that is
  unsigned inside;  // a bit for each corner, in row-major order

  std::array<T, 4> weights() const {
    return {(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across};
  }
};

// Where the corners of a point have their channels. Those outside of the image all have one spare place, so
// that scattered points cost no branches.
template <class Element>
struct Corners {
  template <class T>
  HWY_INLINE Corners(const Point<T>& point, const Steps& image, Element* plane, Element* spare) {
    const int64_t offset = point.top * image.strides[1] + point.left * image.strides[2];
    ANYDNN_UNROLLED
    for (unsigned k = 0; k < 4; ++k) {
      const int64_t if_inside = -int64_t{point.inside >> k & 1};
      const std::array bases{spare, plane};
      firsts[k] = bases[point.inside >> k & 1] +
                  ((offset + k / 2 * image.strides[1] + k % 2 * image.strides[2]) & if_inside);
      steps[k] = image.channel_stride & if_inside;
    }
  }

  HWY_INLINE Element* at(size_t corner, int64_t channel) const {
    return firsts[corner] + channel * steps[corner];
  }

  std::array<Element*, 4> firsts;
  std::array<int64_t, 4> steps;
};

// The same with less work, for a point that has all four inside.
template <class Element>
struct InnerCorners {
  template <class T>
  HWY_INLINE InnerCorners(const Point<T>& point, const Steps& image, Element* plane)
      : first(plane + point.top * image.strides[1] + point.left * image.strides[2]),
        down(image.strides[1]),
        across(image.strides[2]),
        step(image.channel_stride) {}

  HWY_INLINE Element* at(size_t corner, int64_t channel) const {
    return first + channel * step + (corner / 2 != 0 ? down : 0) + (corner % 2 != 0 ? across : 0);
  }

  Element* first;
  int64_t down, across, step;
};

// Calls visit(tag, channel) for whole vectors of the channels if they are contiguous, and then for single
// ones.
template <class T, class Visit>
HWY_INLINE void for_each_strip(int64_t channels, bool is_contiguous, const Visit& visit) {
  int64_t c = 0;
  for (; is_contiguous && c + lanes<T> <= channels; c += lanes<T>) visit(Tag<T>(), c);
  for (; c < channels; ++c) visit(hn::CappedTag<T, 1>(), c);
}

// Format is that of x, from simd/half-inl.h.
template <class T, class Format>
class Sampler {
 public:
  Sampler(const GridSample& sample, const Machine& machine)
      : sample_(sample),
        gemm_(gemm_for<T>(machine.simd)),
        pieces_(ceil_div(sample.size[1], points_at_once)) {}

  void forward(const Call& call) const {
    const View<const T> x(call.tensors[0]);
    for_each_run(call, [&](Box run, std::span<const Point<T>> points, Arena scratch) {
      T* const memory = scratch.take<T>(points_at_once * channels_at_once);
      for_each_block([&](Range channels) {
        run.channels = channels;
        const View<T> y = block_for(run, x, memory);
        interpolate(x, run, points, y);
        blend_box(gemm_, run, alpha(call), y, beta(call), View<T>(call.tensors[2]));
      });
    });
  }

  void backward(const Call& call) const {
    if (call.tensors[3].present()) find_dgrid(call);
    const bool in_place = std::is_same_v<Format, Plain<T>>;
    const int64_t batch = sample_.x[0], channels = sample_.x[1];
    if (sample_.x.elements() == 0) return;
    const int64_t wanted =
        ceil_div(std::min<int64_t>(call.executor->threads(), task_count(*call.executor, cycles())), batch);
    const int64_t width =
        even_block(channels, std::min(in_place ? channels_at_once : 16, ceil_div(channels, wanted)),
                   View<T>(call.tensors[4]).channel_stride == 1 ? lanes<T> : 1);
    const int64_t blocks = ceil_div(channels, width);
    parallel_ranges(*call.executor, batch * blocks, cycles(), [&](Range own, Arena scratch) {
      for (int64_t i = own.begin; i < own.end; ++i) {
        const Box planes{{i / blocks, i / blocks + 1},
                         {{{0, 1}, {0, sample_.x[2]}, {0, sample_.x[3]}}},
                         {0, 1},
                         Range{0, channels}.piece(i % blocks * width, width)};
        in_place ? add_in_place(call, planes, scratch) : add_in_scratch(call, planes, scratch);
      }
    });
  }

 private:
  static T alpha(const Call& call) { return static_cast<T>(call.scalars.alpha); }
  static T beta(const Call& call) { return static_cast<T>(call.scalars.beta); }
  double cycles() const {
    return static_cast<double>(sample_.x[0] * sample_.size.elements()) *
           static_cast<double>(20 + 2 * sample_.x[1]);
  }

  // From the grid's units to pixels.
  double scale(int axis) const {
    return static_cast<double>(sample_.x[axis] - (sample_.align_corners ? 1 : 0)) / 2;
  }

  Box run_at(int64_t index) const {
    const int64_t row = index / pieces_, n = row / sample_.size[0], h = row % sample_.size[0];
    return {{n, n + 1},
            {{{0, 1},
              {h, h + 1},
              Range{0, sample_.size[1]}.piece(index % pieces_ * points_at_once, points_at_once)}}};
  }

  static Stored<T> points_of(const Tensor& grid, const Box& run) {
    return last_two_axes<T>(grid,
                            run.outer.begin * grid.strides()[0] + run.ranges[1].begin * grid.strides()[1])
        .at(run.ranges[2].begin, 0);
  }

  static bool is_dense(const Stored<T>& points) {
    return points.row_stride == 2 && points.column_stride == 1;
  }

  // Only the corners within some rows and columns count as inside.
  std::span<const Point<T>> locate(const Call& call, const Box& run, Range rows, Range columns,
                                   Arena& scratch) const {
    const int64_t count = run.pixels();
    T* const grid = scratch.take<T>(2 * count);
    auto* const points = scratch.take<Point<T>>(count);
    const Stored<T> given = points_of(call.tensors[1], run);
    is_dense(given) ? gemm_.copy(1, 2 * count, given, {grid}) : gemm_.copy(count, 2, given, {grid, 2});
    const auto height = static_cast<double>(sample_.x[2]), width = static_cast<double>(sample_.x[3]);
    const double down_scale = scale(2), across_scale = scale(3);
    const auto has = [](Range range, int64_t index) {
      return unsigned{static_cast<uint64_t>(index - range.begin) < static_cast<uint64_t>(range.size())};
    };
    // Returns the pixel before a coordinate, and the distance from it. All that is far outside is alike.
    const auto split = [](double coordinate, double size) HWY_ATTR {
      const double near = std::min(size, std::max(-2.0, coordinate)), whole = std::floor(near);
      return std::pair{static_cast<int64_t>(whole),
                       static_cast<T>(std::isnan(coordinate) ? coordinate : near - whole)};
    };
    for (int64_t i = 0; i < count; ++i) {
      const auto [left, across] = split(grid[2 * i] * across_scale + (width - 1) / 2, width);
      const auto [top, down] = split(grid[2 * i + 1] * down_scale + (height - 1) / 2, height);
      const unsigned sides = has(columns, left) | has(columns, left + 1) << 1;
      points[i] = {top, left, down, across, sides * (has(rows, top) | has(rows, top + 1) << 2)};
    }
    return {points, static_cast<size_t>(count)};
  }

  // Calls visit(run, its points, scratch) for the whole grid, in parallel.
  template <class Visit>
  void for_each_run(const Call& call, const Visit& visit) const {
    parallel_ranges(*call.executor, sample_.x[0] * sample_.size[0] * pieces_, cycles(),
                    [&](Range own, Arena scratch) {
                      for (int64_t i = own.begin; i < own.end; ++i) {
                        Arena rest = scratch;
                        const Box run = run_at(i);
                        const auto points = locate(call, run, {0, sample_.x[2]}, {0, sample_.x[3]}, rest);
                        visit(run, points, rest);
                      }
                    });
  }

  template <class Visit>
  void for_each_block(const Visit& visit) const {
    for (int64_t first = 0; first < sample_.x[1]; first += channels_at_once)
      visit(Range{0, sample_.x[1]}.piece(first, channels_at_once));
  }

  static bool has_vectors(const Steps& image, const Box& run) {
    return image.channel_stride == 1 && run.channels.size() >= lanes<T>;
  }

  // A run's channels in scratch, in the order of the image that they meet.
  static View<T> block_for(const Box& run, const Steps& image, T* memory) {
    return View<T>::holding(run,
                            has_vectors(image, run) ? Steps::over_pixels(run, run.channels.size(), 1)
                                                    : Steps::over_pixels(run, 1, points_at_once),
                            memory);
  }

  using Element = typename Format::Element;

  // Calls visit(point, its corners in x, its place in the block).
  template <class Visit>
  HWY_INLINE static void for_each_point(const View<const T>& x, const Box& run,
                                        std::span<const Point<T>> points, const View<T>& block,
                                        const Visit& visit) {
    static constexpr Element zeros[lanes<T>]{};
    const auto* const plane =
        reinterpret_cast<const Element*>(x.data) + x.offset(run.outer.begin, {}, run.channels.begin);
    T* place = block.at(run.outer.begin, run.corner(), run.channels.begin);
    for (const Point<T>& point : points) {
      point.inside == 15 ? visit(point, InnerCorners<const Element>(point, x, plane), place)
                         : visit(point, Corners<const Element>(point, x, plane, zeros), place);
      place += block.strides[2];
    }
  }

  // These take copies, which the stores cannot alias.
  HWY_FLATTEN static void interpolate(const View<const T> x, const Box run, std::span<const Point<T>> points,
                                      const View<T> y) {
    for_each_point(x, run, points, y, [&](const Point<T>& point, const auto& corners, T* to) HWY_ATTR {
      const std::array weights = point.weights();
      for_each_strip<T>(run.channels.size(), has_vectors(x, run), [&](auto d, int64_t c) HWY_ATTR {
        auto sum = hn::Zero(d);
        ANYDNN_UNROLLED
        for (size_t k = 0; k < 4; ++k)
          sum = hn::MulAdd(hn::Set(d, weights[k]), Format::load(d, corners.at(k, c)), sum);
        hn::StoreU(sum, d, to + c * y.channel_stride);
      });
    });
  }

  HWY_FLATTEN static void add_slopes(const View<const T> x, const Box run, std::span<const Point<T>> points,
                                     const View<T> dy, double* sums) {
    for_each_point(
        x, run, points, dy, [&](const Point<T>& point, const auto& corners, const T* from) HWY_ATTR {
          T sideways = 0, downwards = 0;
          for_each_strip<T>(run.channels.size(), has_vectors(x, run), [&](auto d, int64_t c) HWY_ATTR {
            const auto at = [&](size_t k) HWY_ATTR { return Format::load(d, corners.at(k, c)); };
            const auto slope = [&](auto near, auto far, T share) HWY_ATTR {
              return hn::GetLane(hn::SumOfLanes(d, hn::LoadU(d, from + c * dy.channel_stride) *
                                                       hn::MulAdd(far - near, hn::Set(d, share), near)));
            };
            sideways += slope(at(1) - at(0), at(3) - at(2), point.down);
            downwards += slope(at(2) - at(0), at(3) - at(1), point.across);
          });
          // Outside of the image not even a NaN in dy counts.
          for (const T slope : {sideways, downwards}) *sums++ += std::array{T{0}, slope}[point.inside != 0];
        });
  }

  View<T> read_dy(const Call& call, const Box& run, const Steps& image, Arena& scratch) const {
    const View<T> dy = block_for(run, image, scratch.take<T>(points_at_once * channels_at_once));
    copy_box(gemm_, run, View<const T>(call.tensors[2]), dy);
    return dy;
  }

  void find_dgrid(const Call& call) const {
    const View<const T> x(call.tensors[0]);
    for_each_run(call, [&](Box run, std::span<const Point<T>> points, Arena scratch) {
      double* const sums = scratch.take<double>(2 * points_at_once);
      // Zeros, but NaN for a point that is.
      for (size_t i = 0; i < 2 * points.size(); ++i)
        sums[i] = 0 * (points[i / 2].down + points[i / 2].across);
      for_each_block([&](Range channels) {
        Arena rest = scratch;
        run.channels = channels;
        add_slopes(x, run, points, read_dy(call, run, x, rest), sums);
      });
      T* const dgrid = scratch.take<T>(2 * points_at_once);
      for (size_t i = 0; i < 2 * points.size(); ++i)
        dgrid[i] = static_cast<T>(sums[i] * scale(i % 2 == 0 ? 3 : 2));
      const Stored<T> to = points_of(call.tensors[3], run);
      is_dense(to) ? gemm_.blend(1, 2 * run.pixels(), alpha(call), {dgrid}, beta(call), to)
                   : gemm_.blend(run.pixels(), 2, alpha(call), {dgrid, 2}, beta(call), to);
    });
  }

  // Adds factor * dy of one sample's points to a part of its dx.
  HWY_FLATTEN void add_points(const Call& call, const Box& part, T factor, const View<T> dx,
                              Arena scratch) const {
    const int64_t runs = sample_.size[0] * pieces_;
    for (int64_t i = part.outer.begin * runs; i < part.outer.end * runs; ++i) {
      Arena rest = scratch;
      const Box run = run_at(i).with({0, 1}, part.channels);
      const auto points = locate(call, run, part.ranges[1], part.ranges[2], rest);
      if (std::ranges::none_of(points, &Point<T>::inside)) continue;
      const View<T> dy = read_dy(call, run, dx, rest);
      T* const plane = dx.at(run.outer.begin, {}, run.channels.begin);
      const T* from = dy.at(run.outer.begin, run.corner(), run.channels.begin);
      T discarded[lanes<T>]{};
      for (const Point<T>& point : points) {
        if (point.inside != 0) {
          const Corners<T> corners(point, dx, plane, discarded);
          const std::array weights = point.weights();
          for_each_strip<T>(run.channels.size(), has_vectors(dx, run), [&](auto d, int64_t c) HWY_ATTR {
            const auto share = hn::LoadU(d, from + c * dy.channel_stride) * hn::Set(d, factor);
            ANYDNN_UNROLLED
            for (size_t k = 0; k < 4; ++k)
              hn::StoreU(hn::LoadU(d, corners.at(k, c)) + share * hn::Set(d, weights[k]), d,
                         corners.at(k, c));
          });
        }
        from += dy.strides[2];
      }
    }
  }

  void add_in_place(const Call& call, const Box& planes, Arena scratch) const {
    const View<T> dx(call.tensors[4]);
    if (beta(call) != 1) scale_box(gemm_, planes, beta(call), dx);
    add_points(call, planes, alpha(call), dx, scratch);
  }

  void add_in_scratch(const Call& call, const Box& planes, Arena scratch) const {
    constexpr int64_t most_pixels = 16384;
    const int64_t channels = planes.channels.size(), width = std::min(sample_.x[3], most_pixels);
    T* const memory = scratch.take<T>(most_pixels * channels);
    for (int64_t top = 0; top < sample_.x[2]; top += most_pixels / width) {
      for (int64_t left = 0; left < sample_.x[3]; left += width) {
        Box part = planes;
        part.ranges[1] = planes.ranges[1].piece(top, most_pixels / width);
        part.ranges[2] = planes.ranges[2].piece(left, width);
        const auto sums = View<T>::holding(part, Steps::over_pixels(part, channels, 1), memory);
        std::fill_n(memory, part.pixels() * channels, T{0});
        add_points(call, part, 1, sums, scratch);
        blend_box(gemm_, part, alpha(call), sums, beta(call), View<T>(call.tensors[4]));
      }
    }
  }

  GridSample sample_;
  Gemm<T> gemm_;
  int64_t pieces_;  // runs in a row of the grid
};

template <class T, class Format>
Offer offer_in(const Request& request, const Machine& machine) {
  using Own = Sampler<T, Format>;
  return {.seconds = seconds_to_stream(request, machine),
          .run = std::bind_front(request.problem.pass == Pass::forward ? &Own::forward : &Own::backward,
                                 Own(std::get<GridSample>(request.problem.operation), machine))};
}

Offer offer(const Request& request, const Machine& machine) {
  const DataType dtype = std::get<GridSample>(request.problem.operation).dtype;
  if (dtype == DataType::bf16) return offer_in<float, Bf16>(request, machine);
  if (dtype == DataType::f16) return offer_in<float, F16>(request, machine);
  return with_compute_type(dtype, [&]<class T>(T) { return offer_in<T, Plain<T>>(request, machine); });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_grid_sample(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
