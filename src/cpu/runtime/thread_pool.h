#pragma once

#include <memory>

#include "anydnn/executor.h"

namespace anydnn::cpu {

inline constexpr int max_threads = 1024;

// An executor that puts up to `threads` on a job: the caller, and workers of the process's one pool.
// Zero means the default that ContextOptions::threads describes.
std::shared_ptr<Executor> pool_executor(int threads);

}  // namespace anydnn::cpu
