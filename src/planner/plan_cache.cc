#include "planner/plan_cache.h"

#include <list>
#include <unordered_map>

#include "core/process_lock.h"
#include "ops/problem.h"

namespace anydnn {
namespace {

struct HashQuestion {
  size_t operator()(const Question& question) const {
    return hash(question.request.problem) * 31 + question.request.workspace_limit +
           reinterpret_cast<uintptr_t>(question.ranking.get());
  }
};

// On the generous side: the allowances cover strings, closures, a ranking and the cache's own nodes.
size_t weight(const Choice& choice) {
  constexpr size_t fixed_allowance = 2048, allowance_per_candidate = 256;
  return sizeof(Question) + sizeof(Choice) + fixed_allowance + choice.operands.capacity() * sizeof(Operand) +
         choice.candidates.capacity() * (sizeof(Candidate) + allowance_per_candidate);
}

class PlanCache {
 public:
  std::shared_ptr<const Choice> find(const Question& question) {
    const auto found = entries_.find(question);
    if (found == entries_.end()) return nullptr;
    by_recency_.splice(by_recency_.begin(), by_recency_, found->second.place);
    return found->second.choice;
  }

  void insert(const Question& question, const std::shared_ptr<const Choice>& choice) {
    Recency place(1);  // allocated first, so that a failure leaves the cache whole
    const auto [entry, is_new] = entries_.try_emplace(question, Entry{choice, place.begin()});
    if (!is_new) return;
    place.front() = &entry->first;
    by_recency_.splice(by_recency_.begin(), place);
    bytes_ += weight(*choice);
    while (bytes_ > plan_cache_bytes) {
      const auto oldest = entries_.find(*by_recency_.back());
      bytes_ -= weight(*oldest->second.choice);
      by_recency_.pop_back();
      entries_.erase(oldest);
    }
  }

 private:
  using Recency = std::list<const Question*>;
  struct Entry {
    std::shared_ptr<const Choice> choice;
    Recency::iterator place;
  };

  std::unordered_map<Question, Entry, HashQuestion> entries_;
  Recency by_recency_;
  size_t bytes_ = 0;
};

// Only under the process lock. Never destroyed, since other threads may still plan while the process exits.
PlanCache& cache() {
  static auto* instance = new PlanCache;
  return *instance;
}

}  // namespace

std::shared_ptr<const Choice> choose_cached(const Question& question) {
  auto lock = lock_process();
  if (auto known = cache().find(question)) return known;
  lock.unlock();
  auto choice = std::make_shared<const Choice>(choose(question));
  lock.lock();
  cache().insert(question, choice);
  return choice;
}

}  // namespace anydnn
