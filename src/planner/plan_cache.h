#pragma once

#include <cstddef>
#include <memory>

#include "planner/choice.h"

namespace anydnn {

inline constexpr size_t plan_cache_bytes = size_t{8} << 20;

// choose(), through the process's one cache. Past plan_cache_bytes, the least recently used choice goes.
std::shared_ptr<const Choice> choose_cached(const Question& question);

}  // namespace anydnn
