#include "problem_list.h"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <unordered_set>

#include "core/errors.h"

namespace anydnn::cli {
namespace {

constexpr std::string_view example = "'conv x=8x64x56x56 w=64x64x3x3 pad=1'";

struct Line {
  std::string text, source;
};

bool has_problem(std::string_view line) {
  const size_t first = line.find_first_not_of(" \t\f\v");
  return first != std::string_view::npos && line[first] != '#';
}

// Lines end in LF, CR LF or CR.
void read_lines(std::istream& stream, const std::string& name, std::vector<Line>& lines) {
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
  int64_t number = 0;
  for (std::string chunk; std::getline(stream, chunk);) {
    if (chunk.starts_with(byte_order_mark)) chunk.erase(0, byte_order_mark.size());
    std::istringstream parts(chunk.ends_with('\r') ? chunk : chunk + '\r');
    for (std::string text; std::getline(parts, text, '\r');) {
      ++number;
      if (has_problem(text)) lines.push_back({text, fmt::format("{}:{}", name, number)});
    }
  }
  if (stream.bad()) reject("{}: {}.", name, std::strerror(errno));
}

void read_file(const std::string& path, std::vector<Line>& lines) {
  std::ifstream file(path);
  if (!file) reject("{}: {}. Give a file, or a problem such as {}.", path, std::strerror(errno), example);
  read_lines(file, path, lines);
}

bool has_fields(const std::string& argument) {
  std::error_code ignored;
  return argument.find('=') != std::string::npos && !std::filesystem::exists(argument, ignored);
}

bool starts_with_field(const std::string& argument) {
  return has_fields(argument) && argument.find('=') < argument.find_first_of(" \t");
}

std::vector<Line> gather_lines(const std::vector<std::string>& arguments) {
  std::vector<Line> lines;
  for (auto next = arguments.begin(); next != arguments.end();) {
    // The shell splits a problem without quotes into its words.
    std::string argument = *next++;
    while (next != arguments.end() && starts_with_field(*next)) argument += ' ' + *next++;

    if (argument == "-") {
      read_lines(std::cin, "stdin", lines);
    } else if (!has_fields(argument)) {
      read_file(argument, lines);
    } else {
      std::istringstream text(argument);
      const size_t first = lines.size();
      read_lines(text, {}, lines);
      for (Line& line : std::span(lines).subspan(first)) line.source.clear();
    }
  }
  return lines;
}

// The problem on a line, once for each selected pass.
std::vector<Problem> expand(const std::string& text, const Selection& selection) {
  std::string defaults;
  if (!selection.layout.empty()) defaults += " layout=" + selection.layout;
  if (!selection.dtype.empty()) defaults += " dtype=" + selection.dtype;
  if (selection.passes.empty()) return {parse_problem(text, defaults)};

  std::vector<Problem> problems;
  const auto add = [&](std::string_view pass) {
    problems.push_back(parse_problem(text, fmt::format("{} pass={}", defaults, pass)));
  };
  for (const std::string& name : selection.passes) {
    if (name == all) {
      for (const Pass pass : passes(parse_problem(text, defaults).operation)) add(to_string(pass));
    } else {
      add(name);
    }
  }
  return problems;
}

}  // namespace

std::vector<Listed> list_problems(const Selection& selection) {
  std::vector<Listed> list;
  std::unordered_set<std::string> seen;
  for (const auto& [text, source] : gather_lines(selection.arguments)) {
    try {
      for (const Problem& problem : expand(text, selection)) {
        if (seen.insert(to_string(problem)).second) list.push_back({problem, source});
      }
    } catch (const Error& error) {
      if (source.empty()) throw;
      fail(error.code(), "{}: {}", source, error.what());
    }
  }
  if (list.empty()) reject("the input holds no problem. Write one on each line, such as {}.", example);
  return list;
}

}  // namespace anydnn::cli
