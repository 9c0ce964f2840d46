#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>

#include "ops/backend.h"
#include "planner/tuning_format.h"

namespace anydnn {

// One machine's share of a tuning file.
class TuningFile {
 public:
  static constexpr size_t max_bytes = size_t{4} << 20;

  // What to do about a file that cannot be read, understood or written. Either way it is left as it is.
  enum class OnFailure { refuse, warn };

  TuningFile(const std::string& path, const Backend& backend, OnFailure on_failure);

  // Adds all of the machine's rankings, or on failure none.
  void load(Rankings& rankings) const;
  // Merges the ranking with what the file holds by now.
  void save(const Ranking& ranking) const;

 private:
  void reporting_failure(const std::function<void()>& step) const;

  std::filesystem::path path_;  // absolute, since the program may change its folder
  TunedMachine machine_;
  OnFailure on_failure_;
};

}  // namespace anydnn
