#include <fmt/format.h>

#include "commands.h"
#include "json.h"

namespace anydnn::cli {

int run_info(const Options& options) {
  Json machine = describe_machine(Context(options.context));
  if (options.json) {
    machine["simd_targets"] = simd_targets();
    print_json(machine);
    return 0;
  }
  for (const auto& [name, value] : machine.items()) {
    fmt::print("{:<13} {}\n", name, value.is_string() ? value.get<std::string>() : value.dump());
  }
  fmt::print("{:<13} {}\n", "simd targets", fmt::join(simd_targets(), ", "));
  return 0;
}

}  // namespace anydnn::cli
