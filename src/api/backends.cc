#include "api/backends.h"

#include "core/errors.h"
#include "core/os.h"
#include "cpu/backend.h"
#include "cpu/simd/target.h"

namespace anydnn {
namespace {

const Backend& cpu_backend(const ContextOptions& options) {
  if (options.gpu != ContextOptions::current_gpu || options.stream != nullptr) {
    reject("context: {} is set, but the device is cpu.", options.stream != nullptr ? "stream" : "gpu");
  }
  return cpu::backend(cpu::simd_named(options.simd.empty() ? os::environment("ANYDNN_SIMD") : options.simd));
}

// Its name holds the whole version, since the two libraries share classes that no header promises.
std::filesystem::path cuda_module() {
  const std::string named = os::environment("ANYDNN_CUDA_MODULE");
  if (!named.empty()) return named;
  std::filesystem::path usual = os::library_folder() / ("libanydnn_cuda.so." ANYDNN_VERSION);
  if (std::error_code ignored; !std::filesystem::exists(usual, ignored)) {
    fail(ErrorCode::not_supported, "cuda: there is no {}; build anydnn where nvcc 13 is on the PATH.",
         usual.string());
  }
  return usual;
}

const Backend& cuda_backend(const ContextOptions& options) {
  if (options.threads != 0 || options.executor != nullptr || !options.simd.empty()) {
    reject("context: {} is set, but the device is cuda.", options.threads != 0   ? "threads"
                                                          : options.simd.empty() ? "executor"
                                                                                 : "simd");
  }
  const os::Symbol entry = os::load_symbol(cuda_module(), "anydnn_cuda_backend");
  if (entry.address == nullptr) {
    fail(ErrorCode::not_supported, "cuda: cannot load the back end: {}.", entry.failure);
  }
  return *reinterpret_cast<BackendEntry*>(entry.address)(options);
}

}  // namespace

const Backend& backend_for(const ContextOptions& options) {
  switch (options.device) {
    case Device::cpu:
      return cpu_backend(options);
    case Device::cuda:
      return cuda_backend(options);
  }
  reject("context: {} is not a device.", static_cast<int>(options.device));
}

}  // namespace anydnn
