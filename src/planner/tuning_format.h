// The text of a tuning file, version 1. docs/tuning.md describes it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "planner/ranking.h"

namespace anydnn {

// Where a ranking holds. Neither text has a '|', or any space but single ones between words.
struct TunedMachine {
  TunedMachine(std::string_view device_name, std::string_view simd_or_architecture);

  std::string name, target;

  bool operator==(const TunedMachine&) const = default;
};

struct TuningEntry {
  TunedMachine machine;
  Ranking ranking;
};

// Blank text has no entries. Refuses damaged text and other versions, naming the line and the cause.
std::vector<TuningEntry> parse_tuning_file(std::string_view text);

std::string format_tuning_file(std::span<const TuningEntry> entries);

}  // namespace anydnn
