#include "planner/tuning_format.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/errors.h"
#include "core/names.h"
#include "core/text.h"

namespace anydnn {
namespace {

constexpr int64_t format_version = 1;
constexpr std::string_view heading = "anydnn tuning file, version ";
constexpr std::string_view last_line = "end";  // without it, a file cut short between lines would look whole
constexpr std::string_view spaces = " \t\r\n";

// The pieces between separators, without the empty ones.
std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  for (size_t start = 0; start < text.size();) {
    const size_t stop = std::min(text.find_first_of(separators, start), text.size());
    if (stop > start) pieces.push_back(text.substr(start, stop - start));
    start = stop + 1;
  }
  return pieces;
}

std::string single_spaced(std::string_view text, std::string_view separators = spaces) {
  return fmt::format("{}", fmt::join(split(text, separators), " "));
}

struct Line {
  int64_t number;
  std::string text;
};

// Those that are not blank. They end in LF, CR LF or CR.
std::vector<Line> split_lines(std::string_view text) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  std::vector<Line> lines;
  for (int64_t number = 1; !text.empty(); ++number) {
    const size_t length = std::min(text.find_first_of("\r\n"), text.size());
    std::string line = single_spaced(text.substr(0, length));
    if (!line.empty()) lines.push_back({number, std::move(line)});
    text.remove_prefix(length);
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
  }
  return lines;
}

void check_heading(std::string_view line) {
  const auto version = line.starts_with(heading) ? parse_integer(line.substr(heading.size())) : std::nullopt;
  if (!version || *version < 1) {
    reject("it starts with '{}', but a tuning file is UTF-8 text that starts with '{}{}'.", printable(line),
           heading, format_version);
  }
  if (*version > format_version) {
    reject("it has version {} from a newer anydnn, and this one reads version {}.", *version, format_version);
  }
}

Math parse_math(std::string_view text) {
  const auto math = parse_name<Math>(text);
  if (!math) reject("math '{}' must be one of {}.", printable(text), fmt::join(names(Math()), ", "));
  return *math;
}

// No workspace comes near 2^63 bytes, so a limit that high is as good as none.
std::string spell_limit(size_t bytes) {
  return bytes > std::numeric_limits<int64_t>::max() ? "none" : std::to_string(bytes);
}

size_t parse_limit(std::string_view text) {
  if (text == "none") return no_workspace_limit;
  const auto bytes = parse_integer(text);
  if (!bytes || *bytes < 0) reject("the workspace limit '{}' must be bytes, or none.", printable(text));
  return static_cast<size_t>(*bytes);
}

bool is_algorithm_name(std::string_view text) {
  return text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

std::vector<Measurement> parse_measurements(std::string_view text) {
  std::vector<Measurement> measurements;
  for (const std::string_view pair : split(text, ",")) {
    const std::vector<std::string_view> words = split(pair, spaces);
    const auto seconds = words.size() == 2 ? parse_real(words[1]) : std::nullopt;
    if (!seconds || !std::isfinite(*seconds) || *seconds <= 0 || !is_algorithm_name(words[0])) {
      reject("'{}' must be an algorithm and its seconds, such as 'implicit_gemm 0.0012'.",
             printable(single_spaced(pair)));
    }
    measurements.push_back({std::string(words[0]), *seconds});
  }
  if (measurements.empty()) reject("it ranks no algorithm.");
  std::ranges::stable_sort(measurements, {}, &Measurement::seconds);
  return measurements;
}

TuningEntry parse_entry(std::string_view line) {
  std::vector<std::string> fields;
  for (const std::string_view field : split(line, "|")) fields.push_back(single_spaced(field));
  if (fields.size() != 6) {
    reject("'{}' must have the 6 fields device | target | math | workspace limit | problem | times.",
           printable(line));
  }
  const Request request{parse_problem(fields[4]), parse_limit(fields[3]), parse_math(fields[2])};
  return {{fields[0], fields[1]}, {request, parse_measurements(fields[5])}};
}

}  // namespace

TunedMachine::TunedMachine(std::string_view device_name, std::string_view simd_or_architecture)
    : name(single_spaced(device_name, "| \t\r\n")), target(simd_or_architecture) {}

std::vector<TuningEntry> parse_tuning_file(std::string_view text) {
  const std::vector<Line> lines = split_lines(text);
  if (lines.empty()) return {};
  check_heading(lines.front().text);
  if (lines.back().text != last_line) {
    reject("it is damaged or cut short: its last line is '{}', not '{}'.", printable(lines.back().text),
           last_line);
  }
  std::vector<TuningEntry> entries;
  for (const Line& line : std::span(lines).subspan(1, lines.size() - 2)) {
    try {
      entries.push_back(parse_entry(line.text));
    } catch (const Error& error) {
      reject("line {} is damaged, or from a newer anydnn: {}", line.number, error.what());
    }
  }
  return entries;
}

std::string format_tuning_file(std::span<const TuningEntry> entries) {
  std::string text = fmt::format("{}{}\n", heading, format_version);
  for (const auto& [machine, ranking] : entries) {
    std::vector<std::string> times;
    times.reserve(ranking.measurements.size());
    for (const auto& [algorithm, seconds] : ranking.measurements)
      times.push_back(fmt::format("{} {:.4g}", algorithm, seconds));
    const Request& request = ranking.request;
    text +=
        fmt::format("{} | {} | {} | {} | {} | {}\n", machine.name, machine.target, to_string(request.math),
                    spell_limit(request.workspace_limit), to_string(request.problem), fmt::join(times, ", "));
  }
  return fmt::format("{}{}\n", text, last_line);
}

}  // namespace anydnn
