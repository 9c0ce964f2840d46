// Batch normalization forward, as a sweep whose lines are channels: it reduces x to moments, and applies them
// with the add and the activation fused. Inference is the second phase alone.
//
// Accuracy: a thread sums a short run as deviations from its first value, and runs merge in double.

#include "cuda/layers/sweep.cuh"
#include "cuda/norm/algorithms.h"
#include "math/batch_norm.h"

namespace anydnn::cuda {
namespace {

// What training and inference share. Their first four tensors are the same.
struct Normalization {
  static constexpr Lines lines = Lines::channels;
  enum : size_t { x, z, output, operands };
  using Coefficients = math::Normalizer<float>;

  PerChannel scale, bias;
  double epsilon;
  Nonlinearity activation;
  bool adds;

  Normalization(const Norm& norm, const Call& call)
      : scale(call.tensors[2]),
        bias(call.tensors[3]),
        epsilon(norm.epsilon),
        activation(fused_activation(norm)),
        adds(norm.ops == NormOps::norm_add_activation) {}

  __device__ float apply(const Coefficients& channel, const Floats<operands>& values) const {
    const float t = fmaf(values[x] - channel.center, channel.gain, channel.shift);
    return activate(activation, adds ? t + values[z] : t);
  }
};

struct Inference : Normalization {
  PerChannel mean, variance;

  __device__ Coefficients start(Index c) const {
    return math::normalizer<float, double>(mean[c], math::inverse_deviation<double>(variance[c], epsilon),
                                           scale[c], bias[c]);
  }
};

struct Training : Normalization {
  struct Run {
    float count, pivot, sum, squares;
  };
  using Total = math::Moments<double>;

  PerChannel running_mean, running_variance, saved_mean, saved_inv_std;
  double momentum;

  __device__ Coefficients start(Index /*channel*/) const { return {}; }

  __device__ void add(Run& run, const Coefficients& /*unknown*/, const Floats<operands>& values) const {
    const float pivot = run.count == 0 ? values[x] : run.pivot, deviation = values[x] - pivot;
    run = {run.count + 1, pivot, run.sum + deviation, fmaf(deviation, deviation, run.squares)};
  }

  __device__ Total total_of(const Run& run) const {
    return math::moments_about<double>(run.pivot, run.count, run.sum, run.squares);
  }

  __device__ Total merge(const Total& a, const Total& b) const {
    return b.count == 0 ? a : math::merge(a, b);
  }

  __device__ Coefficients finish(Index c, const Total& moments) const {
    const double inv_std = math::inverse_deviation(math::variance(moments, moments.count), epsilon);
    if (saved_mean.present()) {
      saved_mean[c] = static_cast<float>(moments.mean);
      saved_inv_std[c] = static_cast<float>(inv_std);
    }
    if (running_mean.present()) math::update_running(moments, momentum, running_mean[c], running_variance[c]);
    return math::normalizer(moments.mean, inv_std, scale[c], bias[c]);
  }
};

void infer(const Norm& norm, const Call& call) {
  const auto& [x, z, scale, bias, mean, variance, y] = call.operands<7>();
  const Inference job{{norm, call}, PerChannel(mean), PerChannel(variance)};
  sweep(call, job, {{{x, Read::to_apply}, {z, Read::to_apply}, {y}}});
}

void train(const Norm& norm, const Call& call) {
  const auto& [x, z, scale, bias, y, running_mean, running_variance, saved_mean, saved_inv_std] =
      call.operands<9>();
  const Training job{{norm, call},           PerChannel(running_mean),  PerChannel(running_variance),
                     PerChannel(saved_mean), PerChannel(saved_inv_std), call.scalars.momentum};
  sweep(call, job, {{{x, Read::always}, {z, Read::to_apply}, {y}}});
}

}  // namespace

Offer offer_norm_forward(const Request& request, const Gpu& gpu) {
  const auto& norm = std::get<Norm>(request.problem.operation);
  const bool trains = request.problem.pass == Pass::forward;
  const int passes = (trains ? 3 : 2) + (norm.ops == NormOps::norm_add_activation ? 1 : 0);
  return {.seconds = seconds_to_stream(gpu, norm.x, passes),
          .run = [norm, run = trains ? train : infer](const Call& call) { run(norm, call); }};
}

}  // namespace anydnn::cuda
