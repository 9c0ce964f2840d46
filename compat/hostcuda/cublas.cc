// cuBLAS, on anydnn's matrix product for the CPU.

#include <algorithm>

#include <cublas_v2.h>

#include "anydnn/anydnn.h"
#include "devices.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
};

namespace {

// A column-major matrix that is `rows` by `columns` once `form` has been applied to it.
struct Shape {
  cublasOperation_t form;
  int rows, columns, pitch;

  bool is_valid() const {
    return rows >= 0 && columns >= 0 && pitch >= std::max(1, form == CUBLAS_OP_N ? rows : columns);
  }

  anydnn::Tensor view(const float* data) const {
    const anydnn::Dims strides = form == CUBLAS_OP_N ? anydnn::Dims{1, pitch} : anydnn::Dims{pitch, 1};
    return {const_cast<float*>(data), anydnn::DataType::f32, {rows, columns}, strides};
  }
};

}  // namespace

const char* cublasGetStatusString(cublasStatus_t status) {
  switch (status) {
    case CUBLAS_STATUS_SUCCESS:
      return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED:
      return "there is no handle";
    case CUBLAS_STATUS_ALLOC_FAILED:
      return "out of memory";
    case CUBLAS_STATUS_INVALID_VALUE:
      return "an argument is out of range";
    default:
      return "the work could not be started";
  }
}

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  // Unused, but the real one takes device memory here too, and so can fail.
  void* workspace = nullptr;
  if (cudaMalloc(&workspace, size_t{4} << 20) != cudaSuccess) return CUBLAS_STATUS_ALLOC_FAILED;
  *handle = new cublasContext{.workspace = workspace};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (handle == nullptr || cudaFree(handle->workspace) != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;
  delete handle;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  handle->stream = stream;
  return CUBLAS_STATUS_SUCCESS;
}

// Every mode is plain f32 here.
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t /*mode*/) {
  return handle != nullptr ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t a_form,
                                         cublasOperation_t b_form, int m, int n, int k, const float* alpha,
                                         const float* a, int a_pitch, long long a_stride, const float* b,
                                         int b_pitch, long long b_stride, const float* beta, float* c,
                                         int c_pitch, long long c_stride, int batch) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  const Shape a_shape{a_form, m, k, a_pitch}, b_shape{b_form, k, n, b_pitch},
      c_shape{CUBLAS_OP_N, m, n, c_pitch};
  if (!a_shape.is_valid() || !b_shape.is_valid() || !c_shape.is_valid() || batch < 0)
    return CUBLAS_STATUS_INVALID_VALUE;

  const auto multiply = [=, scalars = anydnn::Scalars{*alpha, *beta}] {
    const auto plan = anydnn::plan_forward(anydnn::Context(), anydnn::Matmul{.a = {m, k}, .b = {k, n}});
    for (int i = 0; i < batch; ++i) {
      plan.run({a_shape.view(a + i * a_stride), b_shape.view(b + i * b_stride),
                c_shape.view(c + i * c_stride), scalars.alpha, scalars.beta});
    }
  };
  return hostcuda::enqueue(handle->stream, multiply) == cudaSuccess ? CUBLAS_STATUS_SUCCESS
                                                                    : CUBLAS_STATUS_EXECUTION_FAILED;
}
