// What tuning finds out, and a context's memory of it.
#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "ops/algorithm.h"

namespace anydnn {

struct Measurement {
  std::string algorithm;
  double seconds = 0;
};

struct Ranking {
  Request request;                        // as it was timed, in normal form
  std::vector<Measurement> measurements;  // the fastest first
};

// Whether one ranking takes the other's place. Under strict math the batch does not count: all batches have
// to get the same algorithm, or a sample's bits would depend on its batch.
bool have_same_key(const Ranking& a, const Ranking& b);

// Any number of threads may use it at once.
class Rankings {
 public:
  // Once this many problems have rankings, those of further problems are not kept.
  static constexpr size_t max_problems = 65536;

  void add(Ranking ranking);

  // The ranking timed under the request's workspace limit, else under the nearest above it, else null. One
  // from a lower limit would not do, since it knows nothing of the algorithms that need more.
  std::shared_ptr<const Ranking> find(const Request& request) const {
    return any_.load(std::memory_order_acquire) ? search(request) : nullptr;
  }

 private:
  struct Hash {
    size_t operator()(const Request& request) const;
  };

  std::shared_ptr<const Ranking> search(const Request& request) const;

  std::atomic<bool> any_ = false;  // spares a context that was never tuned the lock and the search
  // The keys have no workspace limit; each list is in ascending order of it.
  std::unordered_map<Request, std::vector<std::shared_ptr<const Ranking>>, Hash> by_subject_;
};

}  // namespace anydnn
