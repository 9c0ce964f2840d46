#include "cuda/conv/algorithms.h"

#include "cuda/layers/algorithms.h"

namespace anydnn::cuda {
namespace {

// Prepared weights are a dense copy, which is all that these algorithms could ask for.
template <auto offer_forward>
Offer with_copied_filter(const Request& request, const Gpu& gpu) {
  const auto& conv = std::get<Conv>(request.problem.operation);
  Offer offer = offer_forward(request, gpu);
  offer.prepared_bytes = static_cast<size_t>(conv.w.elements()) * sizeof(float);
  offer.prepared_format = fmt::format("cuda {} {} f32", to_string(conv.w), to_string(conv.layout));
  offer.prepare = [conv](const Call& call) {
    copy_elements(call, call.tensors[1], {reinterpret_cast<float*>(call.prepared), conv.w, conv.layout});
  };
  return offer;
}

}  // namespace

std::span<const Algorithm> algorithms(const Conv& /*conv*/, Pass pass) {
  static constexpr Algorithm training[] = {{"implicit_gemm", offer_implicit_gemm}, {"im2col", offer_im2col}};
  static constexpr Algorithm inference[] = {{"implicit_gemm", with_copied_filter<offer_implicit_gemm>},
                                            {"im2col", with_copied_filter<offer_im2col>}};
  static constexpr Algorithm bias_gradients[] = {{"channel_sum", offer_bias_gradient}};
  if (pass == Pass::backward_bias) return bias_gradients;
  return pass == Pass::inference ? inference : training;
}

std::span<const Algorithm> algorithms(const Matmul& /*matmul*/, Pass /*pass*/) {
  static constexpr Algorithm list[] = {{"gemm", offer_implicit_gemm}, {"cublas", offer_im2col}};
  return list;
}

}  // namespace anydnn::cuda
