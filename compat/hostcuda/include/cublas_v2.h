// The part of cuBLAS's API that hostcuda provides. Names and numbers are cuBLAS's.
#pragma once

#include "cuda_runtime_api.h"

enum [[nodiscard]] cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_NOT_INITIALIZED = 1,
  CUBLAS_STATUS_ALLOC_FAILED = 3,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_EXECUTION_FAILED = 13,
};
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
enum cublasMath_t { CUBLAS_DEFAULT_MATH = 0, CUBLAS_PEDANTIC_MATH = 2 };

using cublasHandle_t = struct cublasContext*;

#define cublasCreate cublasCreate_v2
#define cublasDestroy cublasDestroy_v2
#define cublasSetStream cublasSetStream_v2

HOSTCUDA_API const char* cublasGetStatusString(cublasStatus_t status);
HOSTCUDA_API cublasStatus_t cublasCreate(cublasHandle_t* handle);
HOSTCUDA_API cublasStatus_t cublasDestroy(cublasHandle_t handle);
HOSTCUDA_API cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
HOSTCUDA_API cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode);

HOSTCUDA_API cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t a_form,
                                                      cublasOperation_t b_form, int m, int n, int k,
                                                      const float* alpha, const float* a, int a_pitch,
                                                      long long a_stride, const float* b, int b_pitch,
                                                      long long b_stride, const float* beta, float* c,
                                                      int c_pitch, long long c_stride, int batch);
