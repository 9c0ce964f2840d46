#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "anydnn/anydnn.h"
#include "check/inputs.h"

namespace anydnn::cli {

// Stands for every pass, or every algorithm.
inline constexpr std::string_view all = "all";

struct Selection {
  std::vector<std::string> arguments;  // problems, files of them, and "-"
  // For the problems that leave these fields out.
  std::vector<std::string> passes;
  std::string layout, dtype;
};

// The command line, parsed. Each subcommand reads its own part.
struct Options {
  Selection selection;
  ContextOptions context;
  PlanOptions plan;
  check::Recipe recipe;
  bool every_output = false;  // compare them all, however long the reference takes
  double seconds = 0.3;       // to spend timing one algorithm on one problem
  bool json = false;
};

}  // namespace anydnn::cli
