// Activations, as sweeps with nothing to reduce.

#include "cuda/layers/algorithms.h"
#include "cuda/layers/sweep.cuh"
#include "ops/activation.h"

namespace anydnn::cuda {
namespace {

struct Elementwise {
  static constexpr Lines lines = Lines::one;
  struct Coefficients {};

  Nonlinearity function;

  __device__ Coefficients start(Index /*line*/) const { return {}; }
};

struct Forward : Elementwise {
  enum : size_t { x, output, operands };

  __device__ float apply(Coefficients /*none*/, const Floats<operands>& values) const {
    return activate(function, values[x]);
  }
};

struct Backward : Elementwise {
  enum : size_t { x, dy, output, operands };

  __device__ float apply(Coefficients /*none*/, const Floats<operands>& values) const {
    return activation_gradient(function, values[x], values[dy]);
  }
};

void forward(Nonlinearity function, const Call& call, const Tensor& x, const Tensor& y) {
  sweep(call, Forward{{function}}, {{{x, Read::to_apply}, {y}}});
}

void backward(Nonlinearity function, const Call& call) {
  const auto& [x, y, dy, dx] = call.operands<4>();
  sweep(call, Backward{{function}},
        {{{gradient_takes_output(function.kind) ? y : x, Read::to_apply}, {dy, Read::to_apply}, {dx}}});
}

}  // namespace

void copy_elements(const Call& call, const Tensor& from, const Tensor& to) { forward({}, call, from, to); }

Offer offer_activation(const Request& request, const Gpu& gpu) {
  const auto& activation = std::get<Activation>(request.problem.operation);
  const bool is_forward = request.problem.pass == Pass::forward;
  return {.seconds = seconds_to_stream(gpu, activation.x, is_forward ? 2 : 3),
          .run = [function = nonlinearity_of(activation), is_forward](const Call& call) {
            is_forward ? forward(function, call, call.tensors[0], call.tensors[1]) : backward(function, call);
          }};
}

}  // namespace anydnn::cuda
