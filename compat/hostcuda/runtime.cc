// Devices, streams and memory.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <vector>

#include "devices.h"

struct CUstream_st {
  int device = 0;
  std::vector<std::function<void()>> pending{};

  void drain() {
    for (const auto& work : std::exchange(pending, {})) work();
  }
};

namespace hostcuda {
namespace {

struct Allocation {
  size_t bytes;
  int device;
};

struct State {
  std::map<int, CUstream_st> default_streams;
  std::map<cudaStream_t, std::unique_ptr<CUstream_st>> streams;
  std::map<const std::byte*, Allocation, std::greater<>> allocations;
  std::map<int, size_t> allocated_bytes;
};

// A device's default stream also stands for its context, which a thread gets when it selects the device.
thread_local CUstream_st* current_context = nullptr;

int current_device() { return current_context != nullptr ? current_context->device : 0; }

int get_context(CUstream_st** context) {
  *context = current_context;
  return cudaSuccess;
}

int set_context(CUstream_st* context) {
  current_context = context;
  return cudaSuccess;
}

std::mutex state_mutex;

// Never destroyed, since programs free memory in their own static destructors.
State& state() {
  static State& instance = *new State;
  return instance;
}

bool is_device(int device) { return device >= 0 && device < model().devices; }

CUstream_st* default_stream(int device) {
  return &state().default_streams.try_emplace(device, CUstream_st{device}).first->second;
}

// Null if there is no such stream.
CUstream_st* find_stream(cudaStream_t handle) {
  if (handle == nullptr || handle == cudaStreamLegacy) return default_stream(current_device());
  return state().streams.contains(handle) ? handle : nullptr;
}

// The allocation that a pointer lies in, and the bytes from there to its end. Null for host memory.
std::pair<const Allocation*, size_t> find_allocation(const void* pointer) {
  const auto found = state().allocations.lower_bound(static_cast<const std::byte*>(pointer));
  if (found == state().allocations.end()) return {};
  const size_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(found->first);
  if (offset >= found->second.bytes) return {};
  return {&found->second, found->second.bytes - offset};
}

// `otherwise` is the answer for host memory, whose extent nobody knows.
bool has_room(const void* pointer, size_t bytes, bool otherwise) {
  const std::scoped_lock lock(state_mutex);
  const auto [allocation, room] = find_allocation(pointer);
  return allocation != nullptr ? bytes <= room : otherwise;
}

}  // namespace

Model& model() {
  static Model instance;
  return instance;
}

cudaError_t enqueue(cudaStream_t handle, std::function<void()> work) {
  constexpr size_t most_pending = 1024;  // a GPU's queue is finite too
  const std::scoped_lock lock(state_mutex);
  CUstream_st* stream = find_stream(handle);
  if (stream == nullptr || stream->device != current_device()) return cudaErrorInvalidResourceHandle;
  if (stream->pending.size() == most_pending) stream->drain();
  stream->pending.push_back(std::move(work));
  return cudaSuccess;
}

}  // namespace hostcuda

using namespace hostcuda;

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {
    case cudaSuccess:
      return "success";
    case cudaErrorInvalidValue:
      return "an argument is out of range";
    case cudaErrorMemoryAllocation:
      return "out of memory";
    case cudaErrorInvalidConfiguration:
      return "no device takes such a grid or block";
    case cudaErrorInvalidDevice:
      return "there is no such device";
    case cudaErrorInvalidResourceHandle:
      return "there is no such stream on the current device";
    case cudaErrorNotReady:
      return "work is pending";
    default:
      return "an error that hostcuda never gives";
  }
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = model().devices;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current_device();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  if (!is_device(device)) return cudaErrorInvalidDevice;
  const std::scoped_lock lock(state_mutex);
  current_context = default_stream(device);
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (!is_device(device)) return cudaErrorInvalidDevice;
  *properties = {"hostcuda (not a GPU)", model().memory_bytes, 9, 0, model().processors, 1 << 20, 256};
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr /*attribute*/, int device) {
  if (!is_device(device)) return cudaErrorInvalidDevice;
  *value = 1'000'000;  // both attributes are clocks, in kHz
  return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() {
  const std::scoped_lock lock(state_mutex);
  find_stream(nullptr)->drain();
  for (const auto& [handle, stream] : state().streams) {
    if (stream->device == current_device()) stream->drain();
  }
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned /*version*/,
                                             unsigned long long /*flags*/, int* /*found*/) {
  *function = nullptr;
  if (std::string_view(name) == "cuCtxGetCurrent") *function = reinterpret_cast<void*>(get_context);
  if (std::string_view(name) == "cuCtxSetCurrent") *function = reinterpret_cast<void*>(set_context);
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  if (flags != cudaStreamNonBlocking) return cudaErrorInvalidValue;  // no stream here waits for another
  const std::scoped_lock lock(state_mutex);
  auto made = std::make_unique<CUstream_st>(CUstream_st{current_device()});
  *stream = made.get();
  state().streams[*stream] = std::move(made);
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const std::scoped_lock lock(state_mutex);
  const auto node = state().streams.extract(stream);
  if (node.empty()) return cudaErrorInvalidResourceHandle;
  stream->drain();
  return cudaSuccess;
}

cudaError_t cudaStreamGetDevice(cudaStream_t handle, int* device) {
  const std::scoped_lock lock(state_mutex);
  const CUstream_st* stream = find_stream(handle);
  if (stream == nullptr) return cudaErrorInvalidValue;
  *device = stream->device;
  return cudaSuccess;
}

cudaError_t cudaStreamQuery(cudaStream_t handle) {
  const std::scoped_lock lock(state_mutex);
  const CUstream_st* stream = find_stream(handle);
  if (stream == nullptr) return cudaErrorInvalidResourceHandle;
  return stream->pending.empty() ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaStreamSynchronize(cudaStream_t handle) {
  const std::scoped_lock lock(state_mutex);
  CUstream_st* stream = find_stream(handle);
  if (stream == nullptr) return cudaErrorInvalidResourceHandle;
  stream->drain();
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* argument) {
  return enqueue(stream, [=] { function(argument); });
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  constexpr size_t alignment = 256;
  const std::scoped_lock lock(state_mutex);
  size_t& allocated = state().allocated_bytes[current_device()];
  *memory = nullptr;
  if (bytes == 0) return cudaSuccess;
  if (bytes > model().memory_bytes - allocated || posix_memalign(memory, alignment, bytes) != 0)
    return cudaErrorMemoryAllocation;
  allocated += bytes;
  state().allocations[static_cast<std::byte*>(*memory)] = {bytes, current_device()};
  return cudaSuccess;
}

// CUDA may wait for pending work here, but does not promise to.
cudaError_t cudaFree(void* memory) {
  if (memory == nullptr) return cudaSuccess;
  const std::scoped_lock lock(state_mutex);
  const auto node = state().allocations.extract(static_cast<std::byte*>(memory));
  if (node.empty()) return cudaErrorInvalidValue;
  state().allocated_bytes[node.mapped().device] -= node.mapped().bytes;
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  const std::scoped_lock lock(state_mutex);
  const Allocation* allocation = find_allocation(pointer).first;
  *attributes = {cudaMemoryTypeUnregistered, -2};
  if (allocation != nullptr) *attributes = {cudaMemoryTypeDevice, allocation->device};
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  if (!has_room(to, bytes, false)) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memset(to, byte, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  if (!has_room(to, bytes, true) || !has_room(from, bytes, true)) return cudaErrorInvalidValue;
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}
