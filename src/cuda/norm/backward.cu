// Batch normalization backward, as a sweep whose lines are channels. With g the gradient before the
// activation and d = x - mean, it reduces g and g * d, and then applies the formula in math/batch_norm.h.
//
// Without an add, the input of the activation is computed again from x, which costs less than reading y. With
// one, g is dz: the first phase writes it, and the second reads it in place of y and dy.

#include "cuda/layers/sweep.cuh"
#include "cuda/norm/algorithms.h"
#include "math/batch_norm.h"

namespace anydnn::cuda {
namespace {

template <class Real>
struct Sums {
  Real g, gd;
};

struct Backward {
  static constexpr Lines lines = Lines::channels;
  enum : size_t { x, y, dy, dz, output, operands, byproduct = dz };
  using Run = Sums<float>;
  using Total = Sums<double>;
  struct Coefficients {
    float center, gain, shift, mean_gradient, slope;
  };

  PerChannel scale, bias, saved_mean, saved_inv_std, dscale, dbias;
  double count;
  Nonlinearity activation;
  bool adds;

  __device__ Coefficients start(Index c) const {
    return {saved_mean[c], scale[c] * saved_inv_std[c], bias[c], 0, 0};
  }

  __device__ float gradient_without_add(const Coefficients& channel, float deviation, float incoming) const {
    return activation_gradient(activation, fmaf(deviation, channel.gain, channel.shift), incoming);
  }

  __device__ void add(Run& run, const Coefficients& channel, Floats<operands>& values) const {
    const float deviation = values[x] - channel.center;
    const float g = adds ? activation_gradient(activation, values[y], values[dy])
                         : gradient_without_add(channel, deviation, values[dy]);
    run = {run.g + g, fmaf(g, deviation, run.gd)};
    values[dz] = g;
  }

  __device__ Total total_of(const Run& run) const { return {run.g, run.gd}; }
  __device__ Total merge(const Total& a, const Total& b) const { return {a.g + b.g, a.gd + b.gd}; }

  __device__ Coefficients finish(Index c, const Total& total) const {
    const auto gradients = math::norm_gradients(count, total.g, total.gd, saved_inv_std[c]);
    dscale[c] = gradients.dscale;
    dbias[c] = gradients.dbias;
    Coefficients channel = start(c);
    channel.mean_gradient = gradients.mean_gradient;
    channel.slope = gradients.slope;
    return channel;
  }

  __device__ float apply(const Coefficients& channel, const Floats<operands>& values) const {
    const float deviation = values[x] - channel.center;
    const float g = adds ? values[dz] : gradient_without_add(channel, deviation, values[dy]);
    return channel.gain * fmaf(-deviation, channel.slope, g - channel.mean_gradient);
  }
};

void run(const Norm& norm, const Call& call) {
  const auto& [x, y, dy, scale, bias, saved_mean, saved_inv_std, dx, dz, dscale, dbias] = call.operands<11>();
  const int64_t count = norm.x.elements() / norm.x[1];
  const Backward job{.scale = PerChannel(scale),
                     .bias = PerChannel(bias),
                     .saved_mean = PerChannel(saved_mean),
                     .saved_inv_std = PerChannel(saved_inv_std),
                     .dscale = PerChannel(dscale),
                     .dbias = PerChannel(dbias),
                     .count = static_cast<double>(count),
                     .activation = fused_activation(norm),
                     .adds = norm.ops == NormOps::norm_add_activation};
  sweep(call, job,
        {{{x, Read::always},
          {y, Read::to_reduce},
          {dy, job.adds ? Read::to_reduce : Read::always},
          {dz, Read::to_apply},
          {dx}}});
}

}  // namespace

Offer offer_norm_backward(const Request& request, const Gpu& gpu) {
  const auto& norm = std::get<Norm>(request.problem.operation);
  return {.seconds = seconds_to_stream(gpu, norm.x, norm.ops == NormOps::norm_add_activation ? 7 : 5),
          .run = [norm](const Call& call) { run(norm, call); }};
}

}  // namespace anydnn::cuda
