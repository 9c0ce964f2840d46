#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "ops/algorithm.h"

namespace anydnn {

// One context's way to its device. Work takes effect in the order of submission, but perhaps only after the
// function that submitted it has returned. Any number of threads may use a queue at once.
class Queue {
 public:
  virtual ~Queue() = default;

  // The host's threads that share a call.
  virtual int threads() const = 0;

  // Dirty memory, aligned to workspace_alignment. It may outlive the queue, and its owner may let go of it
  // while work on it is pending.
  virtual std::shared_ptr<void> allocate(size_t bytes) = 0;
  // Refuses memory that the device's kernels cannot use, as far as it can tell.
  virtual void check_memory(std::string_view name, const void* memory) const = 0;

  virtual void zero(void* to, size_t bytes) = 0;
  // Either side may be on the host.
  virtual void copy(const void* from, void* to, size_t bytes) = 0;
  // Calls one of an offer's functions, after adding to `call` what the device's algorithms need.
  virtual void submit(const std::function<void(const Call&)>& work, Call& call) = 0;

  // Waits for all that has been submitted.
  virtual void synchronize() = 0;
};

// A device and its algorithms. Back ends are immutable and live as long as the process.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::vector<std::pair<std::string, std::string>> properties() const = 0;
  // What the offers' estimates are for: "one core".
  virtual std::string_view estimated_on() const = 0;

  // One offer from each algorithm that exists for the request's operation and pass.
  virtual std::vector<Offer> offers(const Request& request) const = 0;

  virtual std::unique_ptr<Queue> open(const ContextOptions& options) const = 0;
};

// The one function that a back end in a module of its own exports.
using BackendEntry = const Backend*(const ContextOptions& options);

}  // namespace anydnn
