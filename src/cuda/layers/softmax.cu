// Softmax, as a sweep whose lines are positions. The forward pass finds a line's maximum and its sum of
// exponentials together, by rescaling the sum whenever the maximum grows (Milakov and Gimelshein, 2018).

#include <cfloat>

#include "cuda/layers/algorithms.h"
#include "cuda/layers/sweep.cuh"

namespace anydnn::cuda {
namespace {

struct Forward {
  static constexpr Lines lines = Lines::positions;
  enum : size_t { x, output, operands };

  // Starting from a finite maximum keeps a masked value, minus infinity, from being subtracted from itself.
  struct Run {
    float largest = -FLT_MAX, sum = 0;
  };
  // The sum of exp(x - largest). While it is 0 there has been no finite x, and `largest` means nothing.
  struct Total {
    double sum;
    float largest;
  };
  struct Coefficients {
    float largest, share;
  };

  __device__ Coefficients start(Index /*position*/) const { return {}; }

  __device__ void add(Run& run, Coefficients /*unknown*/, const Floats<operands>& values) const {
    const float ratio = expf(-fabsf(values[x] - run.largest));
    const bool grows = values[x] > run.largest;
    run = {grows ? values[x] : run.largest, grows ? fmaf(run.sum, ratio, 1) : run.sum + ratio};
  }

  // Plus infinity spoils its whole line, as it does in the formula.
  __device__ Total total_of(const Run& run) const {
    return {run.largest > FLT_MAX ? NAN : run.sum, run.largest};
  }

  __device__ Total merge(const Total& a, const Total& b) const {
    if (a.sum == 0 || b.sum == 0) return a.sum == 0 ? b : a;
    // In double, since a rising line is rescaled at every merge, and the errors would compound.
    const bool grows = b.largest > a.largest;
    const double ratio = exp(-fabs(static_cast<double>(a.largest) - b.largest));
    return {grows ? a.sum * ratio + b.sum : a.sum + b.sum * ratio, grows ? b.largest : a.largest};
  }

  __device__ Coefficients finish(Index /*position*/, const Total& total) const {
    return {total.largest, 1 / static_cast<float>(total.sum)};
  }

  __device__ float apply(const Coefficients& line, const Floats<operands>& values) const {
    return expf(values[x] - line.largest) * line.share;
  }
};

// dx = y * (dy - sum(y * dy))
struct Backward {
  static constexpr Lines lines = Lines::positions;
  enum : size_t { y, dy, output, operands };
  using Run = float;
  using Total = double;
  using Coefficients = float;

  __device__ Coefficients start(Index /*position*/) const { return 0; }
  __device__ void add(Run& run, Coefficients /*unknown*/, const Floats<operands>& values) const {
    run = fmaf(values[y], values[dy], run);
  }
  __device__ Total total_of(Run run) const { return run; }
  __device__ Total merge(Total a, Total b) const { return a + b; }
  __device__ Coefficients finish(Index /*position*/, Total total) const { return static_cast<float>(total); }
  __device__ float apply(Coefficients sum, const Floats<operands>& values) const {
    return values[y] * (values[dy] - sum);
  }
};

void forward(const Call& call) {
  const auto& [x, y] = call.operands<2>();
  sweep(call, Forward(), {{{x, Read::always}, {y}}});
}

void backward(const Call& call) {
  const auto& [y, dy, dx] = call.operands<3>();
  sweep(call, Backward(), {{{y, Read::always}, {dy, Read::always}, {dx}}});
}

}  // namespace

Offer offer_softmax(const Request& request, const Gpu& gpu) {
  const bool is_forward = request.problem.pass == Pass::forward;
  return {
      .seconds = seconds_to_stream(gpu, std::get<Softmax>(request.problem.operation).x, is_forward ? 2 : 3),
      .run = is_forward ? forward : backward};
}

}  // namespace anydnn::cuda
