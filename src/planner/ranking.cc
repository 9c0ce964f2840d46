#include "planner/ranking.h"

#include <algorithm>

#include "core/process_lock.h"
#include "ops/all_rules.h"
#include "ops/problem.h"

namespace anydnn {
namespace {

// What a ranking is about, whatever the workspace limit.
Request subject(Problem problem, Math math) {
  if (math == Math::strict) {
    with_rules(problem.operation, [](auto rules, auto& op) {
      rules.fields(op, []<class Field>(std::string_view key, Field& field, Presence) {
        if constexpr (std::is_same_v<Field, Dims>) {
          if (key == "x" || key == "a") field[0] = 1;
        }
      });
    });
  }
  return {.problem = problem, .math = math};
}

Request subject(const Ranking& ranking) { return subject(ranking.request.problem, ranking.request.math); }

size_t limit_of(const std::shared_ptr<const Ranking>& ranking) { return ranking->request.workspace_limit; }

}  // namespace

bool have_same_key(const Ranking& a, const Ranking& b) {
  return a.request.workspace_limit == b.request.workspace_limit && subject(a) == subject(b);
}

size_t Rankings::Hash::operator()(const Request& request) const { return hash(request.problem); }

void Rankings::add(Ranking ranking) {
  const Request key = subject(ranking);
  auto added = std::make_shared<const Ranking>(std::move(ranking));
  const auto lock = lock_process();
  if (by_subject_.size() >= max_problems && !by_subject_.contains(key)) return;
  auto& list = by_subject_[key];
  const auto place = std::ranges::lower_bound(list, limit_of(added), {}, limit_of);
  if (place != list.end() && limit_of(*place) == limit_of(added)) {
    *place = std::move(added);
  } else {
    list.insert(place, std::move(added));
  }
  any_.store(true, std::memory_order_release);
}

std::shared_ptr<const Ranking> Rankings::search(const Request& request) const {
  const Request key = subject(normalized(request.problem), request.math);
  const auto lock = lock_process();
  const auto found = by_subject_.find(key);
  if (found == by_subject_.end()) return nullptr;
  const auto nearest = std::ranges::lower_bound(found->second, request.workspace_limit, {}, limit_of);
  return nearest != found->second.end() ? *nearest : nullptr;
}

}  // namespace anydnn
