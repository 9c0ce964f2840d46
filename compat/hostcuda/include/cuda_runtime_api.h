// The part of the CUDA runtime's API that hostcuda provides, on host memory. Names and numbers are CUDA's.
// A status that nobody looks at is a warning.
#pragma once

#include <cstddef>

#define CUDART_VERSION 13000
#define HOSTCUDA_API extern "C" [[gnu::visibility("default")]]

enum [[nodiscard]] cudaError {
  cudaSuccess = 0,
  cudaErrorInvalidValue = 1,
  cudaErrorMemoryAllocation = 2,
  cudaErrorInvalidConfiguration = 9,
  cudaErrorStubLibrary = 34,
  cudaErrorInsufficientDriver = 35,
  cudaErrorNoDevice = 100,
  cudaErrorInvalidDevice = 101,
  cudaErrorNoKernelImageForDevice = 209,
  cudaErrorInvalidResourceHandle = 400,
  cudaErrorNotReady = 600,
};
using cudaError_t = cudaError;

HOSTCUDA_API const char* cudaGetErrorString(cudaError_t error);

// Devices

// Only some of CUDA's fields, so this serves programs built with this header alone.
struct cudaDeviceProp {
  char name[256];
  size_t totalGlobalMem;
  int major, minor, multiProcessorCount, l2CacheSize, memoryBusWidth;
};

enum cudaDeviceAttr { cudaDevAttrClockRate = 13, cudaDevAttrMemoryClockRate = 36 };

HOSTCUDA_API cudaError_t cudaGetDeviceCount(int* count);
HOSTCUDA_API cudaError_t cudaGetDevice(int* device);
HOSTCUDA_API cudaError_t cudaSetDevice(int device);
HOSTCUDA_API cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
HOSTCUDA_API cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
HOSTCUDA_API cudaError_t cudaDeviceSynchronize();

// Finds cuCtxGetCurrent and cuCtxSetCurrent alone.
#define cudaEnableDefault 0
HOSTCUDA_API cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned version,
                                                          unsigned long long flags, int* found = nullptr);

// Streams

using cudaStream_t = struct CUstream_st*;
using cudaHostFn_t = void (*)(void*);

#define cudaStreamNonBlocking 1
#define cudaStreamLegacy (reinterpret_cast<cudaStream_t>(1))
#define cudaStreamPerThread (reinterpret_cast<cudaStream_t>(2))

HOSTCUDA_API cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags);
HOSTCUDA_API cudaError_t cudaStreamDestroy(cudaStream_t stream);
HOSTCUDA_API cudaError_t cudaStreamGetDevice(cudaStream_t stream, int* device);
HOSTCUDA_API cudaError_t cudaStreamQuery(cudaStream_t stream);
HOSTCUDA_API cudaError_t cudaStreamSynchronize(cudaStream_t stream);
HOSTCUDA_API cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument);

// Memory

enum cudaMemcpyKind { cudaMemcpyDefault = 4 };
enum cudaMemoryType {
  cudaMemoryTypeUnregistered,
  cudaMemoryTypeHost,
  cudaMemoryTypeDevice,
  cudaMemoryTypeManaged
};

// As with cudaDeviceProp, only some of the fields.
struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};

HOSTCUDA_API cudaError_t cudaMalloc(void** memory, size_t bytes);
HOSTCUDA_API cudaError_t cudaFree(void* memory);
HOSTCUDA_API cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer);
HOSTCUDA_API cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream);
HOSTCUDA_API cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                         cudaStream_t stream);
