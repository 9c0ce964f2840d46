#pragma once

#include <mutex>

namespace anydnn {

// The one lock for the library's short critical sections: caches, pools and counters. `fork` takes it too,
// so a child never inherits one of those half changed. It is not recursive.
[[nodiscard]] std::unique_lock<std::mutex> lock_process();

}  // namespace anydnn
