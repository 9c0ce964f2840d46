#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "anydnn/export.h"

namespace anydnn {

// Totals for the calls that share a label, an operation, a pass and an algorithm.
struct Statistic {
  std::string label;
  std::string operation;  // with its pass: "conv backward_data"
  std::string algorithm;
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  // what the direct formula would take, whatever the algorithm
  double planning_seconds = 0;
  size_t workspace_bytes = 0;  // the largest
  int64_t tiles = 0;           // that a transform algorithm handled
  int64_t direct_tiles = 0;    // those among them that its locality guard computed directly

  double gflops_per_second() const { return seconds > 0 ? flops / seconds * 1e-9 : 0; }
};

// A table for people, the most costly row first.
ANYDNN_API std::string to_string(std::span<const Statistic> statistics);

}  // namespace anydnn
