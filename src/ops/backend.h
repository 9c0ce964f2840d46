#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "ops/algorithm.h"

namespace anydnn {

// A device's memory and algorithms. Back ends are immutable and live as long as the process.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::vector<std::pair<std::string, std::string>> properties() const = 0;

  // One offer from each algorithm that exists for the request's operation and pass.
  virtual std::vector<Offer> offers(const Request& request) const = 0;

  // Dirty memory, aligned to workspace_alignment.
  virtual std::shared_ptr<void> allocate(size_t bytes) const = 0;
  virtual void zero(void* to, size_t bytes) const = 0;
  virtual void copy(const void* from, void* to, size_t bytes) const = 0;
};

}  // namespace anydnn
