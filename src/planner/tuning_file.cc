#include "planner/tuning_file.h"

#include <atomic>
#include <cstdio>

#include "core/errors.h"
#include "core/os_files.h"

namespace anydnn {
namespace {

TunedMachine machine_of(const Backend& backend) {
  std::string name, target;
  for (const auto& [property, value] : backend.properties()) {
    if (property == "name") name = value;
    if (property == "simd" || property == "architecture") target = value;
  }
  return {name, target};
}

std::filesystem::path absolute_if_possible(const std::string& path) {
  std::error_code error;
  const std::filesystem::path absolute = std::filesystem::absolute(path, error);
  return error ? std::filesystem::path(path) : absolute;
}

// A program may make thousands of contexts, so a warning is not repeated.
void warn(const std::string& message) {
  static constinit std::atomic<size_t> last_hash = 0;
  const size_t hash = std::hash<std::string>()(message);
  if (last_hash.exchange(hash) != hash)
    static_cast<void>(std::fprintf(stderr, "anydnn: warning: %s\n", message.c_str()));
}

}  // namespace

TuningFile::TuningFile(const std::string& path, const Backend& backend, OnFailure on_failure)
    : path_(absolute_if_possible(path)), machine_(machine_of(backend)), on_failure_(on_failure) {}

void TuningFile::load(Rankings& rankings) const {
  reporting_failure([&] {
    for (TuningEntry& entry : parse_tuning_file(os::read_file(path_, max_bytes))) {
      if (entry.machine == machine_) rankings.add(std::move(entry.ranking));
    }
  });
}

void TuningFile::save(const Ranking& ranking) const {
  reporting_failure([&] {
    os::update_file(path_, max_bytes, [&](std::string_view text) {
      std::vector<TuningEntry> entries = parse_tuning_file(text);
      std::erase_if(entries, [&](const TuningEntry& entry) {
        return entry.machine == machine_ && have_same_key(entry.ranking, ranking);
      });
      entries.push_back({machine_, ranking});
      return format_tuning_file(entries);
    });
  });
}

void TuningFile::reporting_failure(const std::function<void()>& step) const {
  try {
    step();
  } catch (const Error& error) {
    const std::string message = fmt::format("tuning file {}: {}", path_.string(), error.what());
    if (on_failure_ == OnFailure::refuse) throw Error(error.code(), message);
    warn(message + " Leaving it as it is, and going on.");
  }
}

}  // namespace anydnn
