#pragma once

#include <string>
#include <vector>

#include "anydnn/problem.h"
#include "options.h"

namespace anydnn::cli {

struct Listed {
  Problem problem;
  std::string source;  // "layers.txt:12"; empty for a problem on the command line
};

// The selected problems in order, each only once, since a log repeats the same few.
// Throws at the first bad line, naming it, or if there is no problem at all.
std::vector<Listed> list_problems(const Selection& selection);

}  // namespace anydnn::cli
