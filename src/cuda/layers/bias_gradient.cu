// A convolution's bias gradient is the sum of each channel of dy: a sweep with nothing to apply.

#include "cuda/layers/algorithms.h"
#include "cuda/layers/sweep.cuh"

namespace anydnn::cuda {
namespace {

struct ChannelSum {
  static constexpr Lines lines = Lines::channels;
  enum : size_t { dy, operands };
  struct Coefficients {};
  using Run = float;
  using Total = double;

  PerChannel dbias;
  Blend blend;

  __device__ Coefficients start(Index /*channel*/) const { return {}; }
  __device__ void add(Run& run, Coefficients /*none*/, const Floats<operands>& values) const {
    run += values[dy];
  }
  __device__ Total total_of(Run run) const { return run; }
  __device__ Total merge(Total a, Total b) const { return a + b; }

  __device__ Coefficients finish(Index channel, Total total) const {
    dbias[channel] = blend(static_cast<float>(total), dbias[channel]);
    return {};
  }
};

void run(const Call& call) {
  const auto& [dy, dbias] = call.operands<2>();
  sweep(call, ChannelSum{PerChannel(dbias), Blend(call.scalars)}, {{{dy, Read::to_reduce}}});
}

}  // namespace

Offer offer_bias_gradient(const Request& request, const Gpu& gpu) {
  return {.seconds = seconds_to_stream(gpu, output_dims(std::get<Conv>(request.problem.operation)), 1),
          .run = run};
}

}  // namespace anydnn::cuda
