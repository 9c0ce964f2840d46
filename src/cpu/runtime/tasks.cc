#include "cpu/runtime/tasks.h"

#include <atomic>
#include <exception>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#include "core/os.h"

namespace anydnn::cpu {
namespace {

#if defined(__x86_64__)
using FloatMode = unsigned int;
constexpr FloatMode kernel_mode = 0x9fc0;  // MXCSR: flush to zero, denormals are zero, exceptions masked
FloatMode float_mode() { return _mm_getcsr(); }
void set_float_mode(FloatMode mode) { _mm_setcsr(mode); }
#elif defined(__aarch64__)
using FloatMode = uint64_t;
constexpr FloatMode kernel_mode = FloatMode{1} << 24;  // FPCR: flush to zero
FloatMode float_mode() {
  FloatMode mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void set_float_mode(FloatMode mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
#error "anydnn runs on x86-64 and aarch64"
#endif

}  // namespace

std::byte* thread_scratch() { return static_cast<std::byte*>(os::thread_memory(max_scratch_bytes)); }

void finish_streaming() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

void run_here(TaskRef task) {
  struct Restore {
    FloatMode own_mode = float_mode();
    ~Restore() { set_float_mode(own_mode); }
  } const restore;
  set_float_mode(kernel_mode);
  task(0);
}

void run_tasks(Executor& executor, int64_t count, TaskRef task) {
  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto contained = [&](int64_t index) noexcept {
    try {
      compute([&] { task(index); });
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  if (count == 1) contained(0);
  if (count > 1) executor.parallel_for(count, TaskRef(contained));
  if (failure) std::rethrow_exception(failure);
}

}  // namespace anydnn::cpu
