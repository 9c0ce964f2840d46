// Problems to and from text: an operation's name, then key=value fields in any order.

#include <algorithm>
#include <cctype>
#include <map>
#include <sstream>

#include <fmt/format.h>

#include "core/errors.h"
#include "core/names.h"
#include "core/text.h"
#include "ops/all_rules.h"
#include "ops/problem.h"

namespace anydnn {
namespace {

// Printing

std::string spell(const Dims& dims) { return to_string(dims); }
std::string spell(int64_t number) { return std::to_string(number); }
std::string spell(bool flag) { return flag ? "true" : "false"; }
std::string spell(double number) { return fmt::format("{}", number); }

template <class Enum>
  requires std::is_enum_v<Enum>
std::string spell(Enum value) {
  return std::string(to_string(value));
}

template <class Value>
std::string spell(const std::optional<Value>& value) {
  return value ? spell(*value) : "";
}

// A per-axis field has its default value if that repeats on every axis.
bool has_value(std::string_view spelling, std::string_view usual) {
  while (spelling.starts_with(usual) && spelling.substr(usual.size()).starts_with('x')) {
    spelling.remove_prefix(usual.size() + 1);
  }
  return spelling == usual;
}

// Parsing

using Fields = std::map<std::string, std::string, std::less<>>;

void read(std::string_view key, std::string_view text, Dims& dims) {
  dims = {};
  for (size_t start = 0; start <= text.size();) {
    const size_t stop = std::min(text.find('x', start), text.size());
    const auto value = parse_integer(text.substr(start, stop - start));
    if (!value) reject("{}={} must be whole numbers joined by x, such as 3x3.", key, printable(text));
    dims.push_back(*value);
    start = stop + 1;
  }
}

void read(std::string_view key, std::string_view text, int64_t& number) {
  const auto value = parse_integer(text);
  if (!value) reject("{}={} must be a whole number.", key, printable(text));
  number = *value;
}

void read(std::string_view key, std::string_view text, bool& flag) {
  if (text != spell(true) && text != spell(false))
    reject("{}={} must be true or false.", key, printable(text));
  flag = text == spell(true);
}

void read(std::string_view key, std::string_view text, double& number) {
  const auto value = parse_real(text);
  if (!value) reject("{}={} must be a number, such as 1e-5.", key, printable(text));
  number = *value;
}

template <class Enum>
  requires std::is_enum_v<Enum>
void read(std::string_view key, std::string_view text, Enum& value) {
  const auto parsed = parse_name<Enum>(text);
  if (!parsed) reject("{}={} must be one of {}.", key, printable(text), fmt::join(names(value), ", "));
  value = *parsed;
}

template <class Value>
void read(std::string_view key, std::string_view text, std::optional<Value>& value) {
  read(key, text, value.emplace());
}

// The words before any comment, in lower case, with "key = value" closed up to one.
std::vector<std::string> split_words(std::string_view text) {
  std::string plain(text.substr(0, text.find('#')));
  for (char& c : plain) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  std::vector<std::string> words;
  std::istringstream stream(plain);
  for (std::string word; stream >> word;) {
    if (!words.empty() && (word.starts_with('=') || words.back().ends_with('='))) {
      words.back() += word;
    } else {
      words.push_back(word);
    }
  }
  return words;
}

Fields split_fields(std::span<const std::string> words) {
  Fields fields;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) reject("'{}' is not a field: write key=value.", printable(word));
    if (!fields.emplace(word.substr(0, equals), word.substr(equals + 1)).second) {
      reject("{} is given twice.", printable(word.substr(0, equals)));
    }
  }
  return fields;
}

Operation operation_named(std::string_view name) {
  const auto all = []<class... Ops>(std::variant<Ops...>*) {
    return std::array<Operation, sizeof...(Ops)>{Ops()...};
  }(static_cast<Operation*>(nullptr));
  std::vector<std::string_view> known;
  for (const Operation& operation : all) {
    known.push_back(with_rules(operation, [](auto rules, const auto&) { return rules.name; }));
    if (known.back() == name) return operation;
  }
  reject("a problem starts with one of {}, not '{}'.", fmt::join(known, ", "), printable(name));
}

}  // namespace

std::string to_string(const Problem& problem) {
  return with_rules(problem.operation, [&]<class Op>(auto rules, const Op& op) {
    std::vector<std::string> defaults;
    const Op usual;
    rules.fields(usual,
                 [&](std::string_view, const auto& field, Presence) { defaults.push_back(spell(field)); });

    std::string text(rules.name);
    auto next_default = defaults.begin();
    rules.fields(op, [&](std::string_view key, const auto& field, Presence presence) {
      const std::string spelling = spell(field);
      if (!has_value(spelling, *next_default++) || presence != Presence::optional) {
        text += fmt::format(" {}={}", key, spelling);
      }
    });
    return fmt::format("{} pass={}", text, to_string(problem.pass));
  });
}

Problem parse_problem(std::string_view text, std::string_view defaults) {
  const std::vector<std::string> words = split_words(text);
  Problem problem{operation_named(words.empty() ? "" : words.front())};
  const Fields given = split_fields(std::span(words).subspan(1));
  const Fields fallback = split_fields(split_words(defaults));

  std::vector<std::string_view> keys, missing;
  const auto take = [&](std::string_view key, auto& field, Presence presence) {
    keys.push_back(key);
    const Fields& source = given.contains(key) ? given : fallback;
    if (const auto found = source.find(key); found != source.end()) {
      read(key, found->second, field);
    } else if (presence == Presence::required) {
      missing.push_back(key);
    }
  };
  with_rules(problem.operation, [&](auto rules, auto& op) { rules.fields(op, take); });
  take("pass", problem.pass, Presence::printed);

  for (const auto& [key, value] : given) {
    if (std::ranges::find(keys, key) == keys.end()) {
      reject("{} has no field '{}'; it has {}.", words.front(), printable(key), fmt::join(keys, ", "));
    }
  }
  if (!missing.empty()) reject("{} needs a value for {}.", words.front(), fmt::join(missing, " and "));
  return normalized(problem);
}

}  // namespace anydnn
