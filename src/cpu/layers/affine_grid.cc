// The affine grid. Its arithmetic is in double, and left to the compiler's vectorizer.

#include "cpu/gemm/moves.h"
#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

constexpr int64_t points_at_once = 1024;

// Where pixel i of an axis is: first + i * step.
struct Spacing {
  Spacing(int64_t size, bool align_corners)
      : step(size > 1 ? 2 / static_cast<double>(align_corners ? size - 1 : size) : 0),
        first(-step * static_cast<double>(size - 1) / 2) {}

  double operator[](int64_t i) const { return first + static_cast<double>(i) * step; }

  double step, first;
};

template <class T>
class Grid {
 public:
  Grid(const AffineGrid& grid, Simd simd)
      : height_(grid.size[1]),
        width_(grid.size[2]),
        down_(height_, grid.align_corners),
        across_(width_, grid.align_corners),
        moves_(&moves_for<T>(simd)) {}

  void forward(const Call& call) const {
    const Tensor &theta = call.tensors[0], &grid = call.tensors[1];
    parallel_ranges(
        *call.executor, theta.dims()[0] * height_, static_cast<double>(grid.dims().elements()),
        [&](Range rows, Arena scratch) {
          T* const points = scratch.take<T>(2 * points_at_once);
          for (int64_t row = rows.begin; row < rows.end; ++row) {
            std::array<T, 6> m{};
            moves_->copy(2, 3, matrix_of(theta, row / height_), {m.data(), 3});
            const double down = down_[row % height_], first = m[1] * down + m[2], second = m[4] * down + m[5];
            for (int64_t start = 0; start < width_; start += points_at_once) {
              const auto count = static_cast<int>(std::min(points_at_once, width_ - start));
              const double left = across_[start];
              for (int i = 0; i < count; ++i) {
                points[2 * i] = static_cast<T>(m[0] * (left + i * across_.step) + first);
                points[2 * i + 1] = static_cast<T>(m[3] * (left + i * across_.step) + second);
              }
              write(call, count, 2, {points, 2}, points_of(grid, row / height_, row % height_).at(start, 0));
            }
          }
        });
  }

  void backward(const Call& call) const {
    const Tensor &dgrid = call.tensors[0], &dtheta = call.tensors[1];
    parallel_ranges(*call.executor, dtheta.dims()[0], 2 * static_cast<double>(dgrid.dims().elements()),
                    [&](Range samples, Arena scratch) {
                      for (int64_t n = samples.begin; n < samples.end; ++n) {
                        std::array<T, 6> sums = sums_of(dgrid, n, scratch);
                        write(call, 2, 3, {sums.data(), 3}, matrix_of(dtheta, n));
                      }
                    });
  }

 private:
  // Down the columns first, so that the loop over a row has no sum of its own.
  std::array<T, 6> sums_of(const Tensor& dgrid, int64_t n, Arena scratch) const {
    T* const points = scratch.take<T>(2 * points_at_once);
    double *const plain = scratch.take<double>(2 * points_at_once), *const weighted = scratch.take<double>(
                                                                        2 * points_at_once);
    std::array<double, 6> sums{};
    for (int64_t start = 0; start < width_; start += points_at_once) {
      const int64_t count = std::min(points_at_once, width_ - start);
      for (double* array : {plain, weighted}) std::fill_n(array, 2 * count, 0.0);
      for (int64_t h = 0; h < height_; ++h) {
        moves_->copy(count, 2, points_of(dgrid, n, h).at(start, 0), {points, 2});
        const double down = down_[h];
        for (int64_t i = 0; i < 2 * count; ++i) {
          plain[i] += points[i];
          weighted[i] += points[i] * down;
        }
      }
      for (int64_t i = 0; i < 2 * count; ++i) {
        double* const row = sums.data() + i % 2 * 3;
        row[0] += plain[i] * across_[start + i / 2];
        row[1] += weighted[i];
        row[2] += plain[i];
      }
    }
    std::array<T, 6> rounded{};
    std::ranges::transform(sums, rounded.begin(), [](double sum) { return static_cast<T>(sum); });
    return rounded;
  }

  void write(const Call& call, int64_t rows, int64_t columns, const Stored<const T>& from,
             const Stored<T>& to) const {
    moves_->blend(rows, columns, static_cast<T>(call.scalars.alpha), from, static_cast<T>(call.scalars.beta),
                  to);
  }

  static Stored<T> matrix_of(const Tensor& theta, int64_t n) {
    return last_two_axes<T>(theta, n * theta.strides()[0]);
  }
  static Stored<T> points_of(const Tensor& grid, int64_t n, int64_t h) {
    return last_two_axes<T>(grid, n * grid.strides()[0] + h * grid.strides()[1]);
  }

  int64_t height_, width_;
  Spacing down_, across_;
  const Moves<T>* moves_;
};

}  // namespace

Offer offer_affine_grid(const Request& request, const Machine& machine) {
  const auto& grid = std::get<AffineGrid>(request.problem.operation);
  return with_compute_type(grid.dtype, [&]<class T>(T) {
    return Offer{
        .seconds = seconds_to_stream(request, machine),
        .run = std::bind_front(request.problem.pass == Pass::forward ? &Grid<T>::forward : &Grid<T>::backward,
                               Grid<T>(grid, machine.simd))};
  });
}

}  // namespace anydnn::cpu
