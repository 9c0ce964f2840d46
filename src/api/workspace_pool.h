#pragma once

#include <cstddef>
#include <list>
#include <memory>

#include "ops/backend.h"

namespace anydnn {

// Workspace that a context keeps between calls: one block for each call that has been running at once.
// A lease may end while its work is pending, since the next user of the block submits to the same queue.
class WorkspacePool {
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes;
  };

 public:
  // Idle blocks beyond this are freed, except the one last used, without which a warm call would allocate.
  static constexpr size_t max_idle_bytes = size_t{256} << 20;

  class Lease {
   public:
    Lease(WorkspacePool& pool, size_t bytes);
    ~Lease();
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    std::byte* data() const { return static_cast<std::byte*>(held_.front().memory.get()); }

   private:
    WorkspacePool& pool_;
    std::list<Block> held_;  // one node, which moves between lists without allocating
  };

  explicit WorkspacePool(Queue& queue) : queue_(queue) {}

 private:
  Queue& queue_;
  std::list<Block> idle_;  // the most recently used, and so the likeliest to be cached, first
};

}  // namespace anydnn
