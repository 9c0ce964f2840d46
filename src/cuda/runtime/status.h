// Every status of CUDA and cuBLAS goes through one of these.
#pragma once

#include <string_view>

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

namespace anydnn::cuda {

// Each throws an Error that reads "cuda: could not <action>: <reason>."
void check(cudaError_t status, std::string_view action);
void check(cublasStatus_t status, std::string_view action);

// For destructors, which have nobody to tell. They fail when the process is ending, or after a fault that
// CUDA goes on reporting to every later call.
inline void ignore(cudaError_t /*status*/) {}
inline void ignore(cublasStatus_t /*status*/) {}

}  // namespace anydnn::cuda
