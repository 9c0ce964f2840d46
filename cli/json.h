#pragma once

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "anydnn/context.h"
#include "anydnn/plan.h"

namespace anydnn::cli {

using Json = nlohmann::ordered_json;

// What results depend on besides the problem.
inline Json describe_machine(const Context& context) {
  Json machine{{"version", version()}, {"device", to_string(context.device())}};
  for (const auto& [name, value] : context.properties()) machine[name] = value;
  machine["threads"] = context.threads();
  return machine;
}

inline Json as_json(const Candidate& candidate) {
  if (!candidate.declined.empty()) return {{"name", candidate.name}, {"declined", candidate.declined}};
  Json row{{"name", candidate.name},
           {"estimated_seconds", candidate.estimated_seconds},
           {"workspace_bytes", candidate.workspace_size},
           {"detail", candidate.detail}};
  if (candidate.measured_seconds > 0) row["measured_seconds"] = candidate.measured_seconds;
  return row;
}

inline void print_json(const Json& document) {
  // A file's name need not be valid UTF-8.
  fmt::print("{}\n", document.dump(2, ' ', false, Json::error_handler_t::replace));
}

}  // namespace anydnn::cli
