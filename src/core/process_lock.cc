#include "core/process_lock.h"

#include "core/os.h"

namespace anydnn {
namespace {

constinit std::mutex process_mutex;

void lock() { process_mutex.lock(); }
void unlock() { process_mutex.unlock(); }

// At load time, since a fork could interrupt a registration on first use.
[[maybe_unused]] const bool registered = (os::on_fork(lock, unlock, unlock), true);

}  // namespace

std::unique_lock<std::mutex> lock_process() { return std::unique_lock(process_mutex); }

}  // namespace anydnn
