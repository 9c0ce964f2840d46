// Everything that anydnn asks of the operating system, but for the shared files of os_files.h.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <thread>

namespace anydnn::os {

// The variable's value, or empty. A set-user-ID program sees none, since one of them names code to load.
std::string environment(const char* name);

// The cores that this process may keep busy, given its affinity and its cgroups' quotas.
int usable_cores();

// The core that the calling thread is on, or -1 if the system does not say.
int current_core();

// Moves a thread to another of the cores that it may use, if it is on that one. Its affinity stays as it was.
void move_off_core(std::thread::native_handle_type thread, int core);

// The tightest CPU quota on this process in whole cores, from the /proc and /sys below `root`.
std::optional<int> cgroup_cores(const std::filesystem::path& root = "/");

// In bytes; zero where the system does not say.
struct CacheSizes {
  size_t l2 = 0, l3 = 0;
};
CacheSizes cache_sizes();

std::string cpu_name();

// Dirty memory aligned to a cache line, on huge pages if it is large. Throws ErrorCode::out_of_memory.
std::shared_ptr<void> allocate(size_t bytes);

// The calling thread's own memory, as from allocate(), of the size that it first asked for. It is freed when
// the thread ends, but unlike a thread_local stays usable in destructors and in atexit handlers.
void* thread_memory(size_t bytes);

// Where the library that holds this function lies.
std::filesystem::path library_folder();

struct Symbol {
  void* address = nullptr;
  std::string failure;  // why there is none
};

// From a shared library, which then stays loaded.
Symbol load_symbol(const std::filesystem::path& library, const char* name);

void on_fork(void (*before)(), void (*in_parent)(), void (*in_child)());

}  // namespace anydnn::os
