#include "core/os.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <thread>

#include "core/errors.h"
#include "core/integers.h"

namespace anydnn::os {
namespace {

namespace fs = std::filesystem;

int affinity_cores() {
#ifdef __linux__
  cpu_set_t set;
  if (sched_getaffinity(0, sizeof set, &set) == 0) return CPU_COUNT(&set);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

// Version 2 keeps "quota period" in one file and version 1 in two. "max" and -1 mean no quota.
std::optional<int> quota_in(const fs::path& folder) {
  int64_t quota = 0, period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return {};
  return static_cast<int>(std::min(ceil_div(quota, period), max_step));
}

void* allocate_raw(size_t bytes) {
  constexpr size_t cache_line = 64, huge_page = size_t{2} << 20;
  const bool large = bytes >= huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : cache_line, std::max<size_t>(bytes, 1)) != 0) {
    fail(ErrorCode::out_of_memory, "out of memory: could not allocate {} bytes.", bytes);
  }
#ifdef MADV_HUGEPAGE
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);  // only advice, so a refusal is fine
#endif
  return memory;
}

// If the process is out of keys this one is invalid, which thread_memory() then reports.
const pthread_key_t thread_memory_key = []() noexcept {
  pthread_key_t key{};
  return pthread_key_create(&key, std::free) == 0 ? key : std::numeric_limits<pthread_key_t>::max();
}();

// Found on loading, since the loader's name for it may be relative to a folder that the program leaves.
const fs::path* const own_folder = []() noexcept {
  Dl_info info{};
  std::error_code ignored;
  const bool found = dladdr(&thread_memory_key, &info) != 0;
  return new fs::path(found ? fs::canonical(info.dli_fname, ignored).parent_path() : "");
}();

}  // namespace

std::string environment(const char* name) {
#ifdef __linux__
  const char* value = secure_getenv(name);
#else
  const char* value = issetugid() ? nullptr : std::getenv(name);
#endif
  return value != nullptr ? value : "";
}

std::optional<int> cgroup_cores(const fs::path& root) {
  std::optional<int> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(groups, id, ':') &&
                                           std::getline(groups, controllers, ':') &&
                                           std::getline(groups, group);) {
    const bool version2 = controllers.empty();
    if (!version2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const fs::path mount = root / (version2 ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    // Any ancestor may hold the quota, and in a container the mount point is the group itself.
    for (fs::path folder = fs::path(group).relative_path();; folder = folder.parent_path()) {
      if (const auto cores = quota_in(mount / folder)) tightest = std::min(*cores, tightest.value_or(*cores));
      if (folder.empty()) break;
    }
  }
  return tightest;
}

int usable_cores() {
  const int cores = affinity_cores();
  return std::max(1, std::min(cores, cgroup_cores().value_or(cores)));
}

#ifdef __linux__
int current_core() { return sched_getcpu(); }

void move_off_core(std::thread::native_handle_type thread, int core) {
  cpu_set_t allowed;
  if (core < 0 || core >= CPU_SETSIZE || pthread_getaffinity_np(thread, sizeof allowed, &allowed) != 0)
    return;
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (CPU_COUNT(&others) > 0 && pthread_setaffinity_np(thread, sizeof others, &others) == 0) {
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
  }
}
#else
int current_core() { return -1; }
void move_off_core(std::thread::native_handle_type /*thread*/, int /*core*/) {}
#endif

CacheSizes cache_sizes() {
  CacheSizes sizes;
  for (int index = 0;; ++index) {
    const fs::path folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}", index);
    int level = 0;
    size_t kibibytes = 0;
    std::string type;
    if (!(std::ifstream(folder / "level") >> level)) return sizes;
    std::ifstream(folder / "size") >> kibibytes;
    std::ifstream(folder / "type") >> type;
    if (type != "Instruction" && (level == 2 || level == 3))
      (level == 2 ? sizes.l2 : sizes.l3) = kibibytes << 10;
  }
}

std::string cpu_name() {
  std::ifstream info("/proc/cpuinfo");
  std::string implementer;
  for (std::string line; std::getline(info, line);) {
    const size_t colon = line.find(": ");
    if (colon == std::string::npos || colon + 2 == line.size()) continue;
    std::string value = line.substr(colon + 2);
    if (line.starts_with("model name")) return value;
    // Arm's have numbers and no name, and a tuning file has to tell them apart.
    if (line.starts_with("CPU implementer")) implementer = value;
    if (line.starts_with("CPU part")) return fmt::format("Arm implementer {} part {}", implementer, value);
  }
  return "unknown";
}

std::shared_ptr<void> allocate(size_t bytes) { return {allocate_raw(bytes), std::free}; }

void* thread_memory(size_t bytes) {
  if (void* known = pthread_getspecific(thread_memory_key)) return known;
  void* memory = allocate_raw(bytes);
  if (pthread_setspecific(thread_memory_key, memory) != 0) {
    std::free(memory);
    fail(ErrorCode::out_of_memory, "out of memory: could not keep a thread's scratch.");
  }
  return memory;
}

fs::path library_folder() { return *own_folder; }

Symbol load_symbol(const fs::path& library, const char* name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = handle != nullptr ? dlsym(handle, name) : nullptr;
  return {address, address != nullptr ? "" : dlerror()};
}

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) {
  if (pthread_atfork(before, in_parent, in_child) != 0) {
    fail(ErrorCode::out_of_memory, "out of memory: could not register for fork.");
  }
}

}  // namespace anydnn::os
