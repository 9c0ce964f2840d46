// The public matrix product is a pointwise correlation: the rows of a are pixels, and b is the filter.

#include "cpu/algorithm.h"
#include "cpu/conv/correlator.h"

namespace anydnn::cpu {
namespace {

template <class T>
View<T> as_one_image(const Tensor& matrix) {
  View<T> view(matrix);
  view.strides[2] = std::exchange(view.outer_stride, 0);
  return view;
}

Offer offer_gemm(const Request& request, const Machine& machine) {
  const auto& matmul = std::get<Matmul>(request.problem.operation);
  Geometry geometry{.in_channels = matmul.a[1], .out_channels = matmul.b[1]};
  geometry.axes[2] = {.input = matmul.a[0], .output = matmul.a[0]};

  return with_compute_type(matmul.dtype, [&]<class T>(T) {
    const Correlator<T> correlator(machine, pairs_for<T>(matmul.dtype, machine.simd));
    const auto run = [=](const Call& call) {
      const auto& [a, b, c] = call.operands<3>();
      Correlation<T> product{.geometry = geometry,
                             .input = as_one_image<const T>(a),
                             .filter = View<const T>(b),
                             .output = {.image = as_one_image<T>(c),
                                        .alpha = static_cast<T>(call.scalars.alpha),
                                        .beta = static_cast<T>(call.scalars.beta)}};
      std::swap(product.filter.outer_stride, product.filter.channel_stride);
      correlator.run(product, *call.executor);
    };
    return Offer{.seconds = correlator.cycles(geometry, true) / Machine::cycles_per_second, .run = run};
  });
}

}  // namespace

std::span<const Algorithm> algorithms(const Matmul& /*matmul*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"gemm", offer_gemm}};
  return list;
}

}  // namespace anydnn::cpu
