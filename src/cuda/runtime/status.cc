#include "cuda/runtime/status.h"

#include "core/errors.h"

namespace anydnn::cuda {
namespace {

ErrorCode code_for(cudaError_t status) {
  switch (status) {
    case cudaErrorMemoryAllocation:
      return ErrorCode::out_of_memory;
    case cudaErrorInvalidResourceHandle:  // the caller's stream is gone
      return ErrorCode::bad_argument;
    case cudaErrorNoKernelImageForDevice:
      return ErrorCode::not_supported;
    default:
      return ErrorCode::device_failure;
  }
}

}  // namespace

void check(cudaError_t status, std::string_view action) {
  if (status == cudaSuccess) return;
  fail(code_for(status), "cuda: could not {}: {}.", action, cudaGetErrorString(status));
}

void check(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? ErrorCode::out_of_memory : ErrorCode::device_failure,
       "cuda: could not {}: {}.", action, cublasGetStatusString(status));
}

}  // namespace anydnn::cuda
