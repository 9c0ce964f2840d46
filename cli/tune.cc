// Tunes each problem, and reports how much slower the cost model's choice is than the fastest.

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "commands.h"
#include "core/text.h"
#include "json.h"
#include "problem_list.h"
#include "progress.h"

namespace anydnn::cli {
namespace {

bool was_timed(const Candidate& candidate) { return candidate.measured_seconds > 0; }

// Of the default's time to the best.
class Ratios {
 public:
  void add(double ratio, const std::string& problem) {
    ++count_;
    sum_of_logs_ += std::log(ratio);
    if (ratio <= worst_) return;
    worst_ = ratio;
    worst_problem_ = problem;
  }

  Json as_json() const {
    if (count_ == 0) return {{"problems", 0}};
    return {{"problems", count_},
            {"geometric_mean", geometric_mean()},
            {"worst", worst_},
            {"worst_problem", worst_problem_}};
  }

  std::string as_text() const {
    if (count_ == 0) return "no problem had a choice of algorithms";
    return fmt::format("default / best over {} problem{} with a choice: geometric mean {:.3f}, worst {:.3f}",
                       count_, count_ == 1 ? "" : "s", geometric_mean(), worst_);
  }

 private:
  double geometric_mean() const { return std::exp(sum_of_logs_ / count_); }

  int count_ = 0;
  double sum_of_logs_ = 0, worst_ = 0;
  std::string worst_problem_;
};

// Adds the outcome to the row and the ratios, and returns it as text.
std::string report(const std::vector<Candidate>& ranked, Json& row, Ratios& ratios) {
  const Candidate& best = ranked.front();
  row["algorithm"] = best.name;
  row["workspace_bytes"] = best.workspace_size;
  for (const Candidate& candidate : ranked) row["candidates"].push_back(as_json(candidate));
  if (!was_timed(best)) return "  no outputs, so nothing to time\n";

  const Candidate& usual = *std::ranges::find_if(ranked, &Candidate::is_default);
  const double ratio = usual.measured_seconds / best.measured_seconds;
  row["seconds"] = best.measured_seconds;
  row["default_algorithm"] = usual.name;
  row["default_seconds"] = usual.measured_seconds;
  row["default_over_best"] = ratio;
  // Problems with one candidate would only flatter the mean.
  if (std::ranges::count_if(ranked, was_timed) > 1) ratios.add(ratio, row["problem"]);

  std::string text;
  for (const Candidate& candidate : ranked) {
    if (!was_timed(candidate)) continue;
    text += fmt::format("  {} {:<14} {:>9} {:>7.3f}x{}\n", &candidate == &best ? '*' : ' ', candidate.name,
                        format_seconds(candidate.measured_seconds),
                        candidate.measured_seconds / best.measured_seconds,
                        candidate.is_default ? "  default" : "");
  }
  return text;
}

// The variable counts as the option here, so that a failure to save is an error and not just a warning.
ContextOptions with_tuning_file(ContextOptions options) {
  const char* variable = std::getenv("ANYDNN_TUNING_FILE");
  if (options.tuning_file.empty() && variable != nullptr) options.tuning_file = variable;
  return options;
}

}  // namespace

int run_tune(const Options& options) {
  const ContextOptions context_options = with_tuning_file(options.context);
  const Context context(context_options);
  const std::vector<Listed> list = list_problems(options.selection);
  if (context_options.tuning_file.empty())
    fmt::print(stderr, "anydnn: without --tuning-file or ANYDNN_TUNING_FILE, the rankings are not saved.\n");

  Progress progress(list.size());
  Ratios ratios;
  Json results = Json::array();
  int status = 0;
  for (const auto& [problem, source] : list) {
    progress.begin(to_string(problem));
    Json row{{"problem", to_string(problem)}};
    if (!source.empty()) row["source"] = source;
    std::string text;
    try {
      text = report(tune(context, problem, options.plan), row, ratios);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::bad_argument) throw;  // the tuning file, which would fail the rest too
      row["reason"] = error.what();
      text = fmt::format("  FAILED{}{}: {}\n", source.empty() ? "" : " at ", source, error.what());
      status = exit_failed;
    }
    progress.clear();
    if (!options.json) fmt::print("{}\n{}", to_string(problem), text);
    static_cast<void>(std::fflush(stdout));
    results.push_back(std::move(row));
  }

  if (options.json) {
    print_json({{"machine", describe_machine(context)}, {"results", results}, {"summary", ratios.as_json()}});
  } else {
    fmt::print("{}\n", ratios.as_text());
  }
  return status;
}

}  // namespace anydnn::cli
