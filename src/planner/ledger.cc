#include "planner/ledger.h"

#include <algorithm>

#include "core/process_lock.h"
#include "core/text.h"
#include "ops/problem.h"

namespace anydnn {

Statistic& Ledger::open(const std::string& label, const Choice& choice, double planning_seconds) {
  Statistic key{.label = label.substr(0, max_label_bytes),
                .operation = title(choice.request.problem),
                .algorithm = choice.chosen.name};
  const auto matches = [&](const Statistic& row) {
    return row.label == key.label && row.operation == key.operation && row.algorithm == key.algorithm;
  };
  const auto lock = lock_process();
  auto found = std::ranges::find_if(rows_, matches);
  if (found == rows_.end() && rows_.size() >= max_rows) {
    key.label = "(others)";
    found = std::ranges::find_if(rows_, matches);
  }
  Statistic& row = found != rows_.end() ? *found : rows_.emplace_back(key);
  row.planning_seconds += planning_seconds;
  return row;
}

void Ledger::record(Statistic& row, const Choice& choice, double seconds, const TileCounts& tiles) {
  const auto lock = lock_process();
  row.calls += 1;
  row.seconds += seconds;
  row.flops += choice.flops;
  row.workspace_bytes = std::max(row.workspace_bytes, choice.chosen.workspace_size);
  row.tiles += tiles.all;
  row.direct_tiles += tiles.direct;
}

std::vector<Statistic> Ledger::rows() const {
  std::vector<Statistic> used;
  const auto lock = lock_process();
  std::ranges::copy_if(rows_, std::back_inserter(used),
                       [](const Statistic& row) { return row.calls > 0 || row.planning_seconds > 0; });
  return used;
}

void Ledger::reset() {
  const auto lock = lock_process();
  for (Statistic& row : rows_)
    row = {.label = row.label, .operation = row.operation, .algorithm = row.algorithm};
}

std::string to_string(std::span<const Statistic> statistics) {
  std::vector<Statistic> rows(statistics.begin(), statistics.end());
  std::ranges::stable_sort(rows, std::greater(), &Statistic::seconds);
  size_t label_width = 5;
  for (const Statistic& row : rows) label_width = std::max(label_width, printable(row.label).size());

  const auto line = [&](const auto&... cells) {
    return fmt::format("{1:<{0}}  {2:<20}  {3:<13}  {4:>6}  {5:>9}  {6:>7}  {7:>8}  {8:>9}  {9:>6}\n",
                       label_width, cells...);
  };
  std::string table =
      line("label", "operation", "algorithm", "calls", "time", "GFLOP/s", "planning", "workspace", "direct");
  for (const Statistic& row : rows) {
    const std::string direct_share =
        row.tiles == 0 ? "-"
                       : fmt::format("{:.1f}%", 100.0 * static_cast<double>(row.direct_tiles) /
                                                    static_cast<double>(row.tiles));
    table += line(printable(row.label), row.operation, row.algorithm, row.calls, format_seconds(row.seconds),
                  fmt::format("{:.1f}", row.gflops_per_second()), format_seconds(row.planning_seconds),
                  format_bytes(row.workspace_bytes), direct_share);
  }
  return table;
}

}  // namespace anydnn
