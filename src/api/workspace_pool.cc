#include "api/workspace_pool.h"

#include <algorithm>

#include "core/process_lock.h"

namespace anydnn {

WorkspacePool::Lease::Lease(WorkspacePool& pool, size_t bytes) : pool_(pool) {
  if (const auto lock = lock_process(); !pool.idle_.empty()) {
    const auto fit =
        std::ranges::find_if(pool.idle_, [&](const Block& block) { return block.bytes >= bytes; });
    held_.splice(held_.begin(), pool.idle_, fit != pool.idle_.end() ? fit : pool.idle_.begin());
  }
  if (held_.empty() || held_.front().bytes < bytes) {
    held_.clear();  // the larger block replaces it
    held_.push_back({pool.queue_.allocate(bytes), bytes});
  }
}

WorkspacePool::Lease::~Lease() {
  const auto lock = lock_process();
  std::list<Block>& idle = pool_.idle_;
  idle.splice(idle.begin(), held_);
  size_t kept = idle.front().bytes;
  const auto excess = std::find_if(std::next(idle.begin()), idle.end(), [&](const Block& block) {
    return (kept += block.bytes) > max_idle_bytes;
  });
  held_.splice(held_.begin(), idle, excess, idle.end());  // freed once the lock is released
}

}  // namespace anydnn
