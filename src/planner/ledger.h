#pragma once

#include <deque>
#include <string>
#include <vector>

#include "anydnn/statistics.h"
#include "planner/choice.h"

namespace anydnn {

// A context's statistics. Rows are opened at planning time and never move, so a call only adds to its own.
class Ledger {
 public:
  // Past this many rows, new labels share the label "(others)". Longer labels are cut.
  static constexpr size_t max_rows = 4096, max_label_bytes = 256;

  Statistic& open(const std::string& label, const Choice& choice, double planning_seconds);
  static void record(Statistic& row, const Choice& choice, double seconds, const TileCounts& tiles);

  std::vector<Statistic> rows() const;
  void reset();

 private:
  std::deque<Statistic> rows_;
};

}  // namespace anydnn
