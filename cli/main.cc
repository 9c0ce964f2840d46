// The anydnn command: its grammar, and what becomes of errors.

#include <cstdio>
#include <exception>
#include <limits>
#include <map>

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include "commands.h"
#include "core/text.h"
#include "fashion_mnist.h"

namespace anydnn::cli {
namespace {

template <class Enum>
std::vector<std::string> names_of(std::initializer_list<Enum> values) {
  std::vector<std::string> names;
  for (const Enum value : values) names.emplace_back(to_string(value));
  return names;
}

// Unlike CLI11's own conversions, these refuse what would wrap around or pass for a number.

CLI::Validator whole_number(int64_t least, int64_t most) {
  return {[=](std::string& text) {
            const auto value = parse_integer(text);
            if (!value || *value < least || *value > most) {
              return fmt::format("'{}' must be a whole number from {} to {}.", printable(text), least, most);
            }
            text = std::to_string(*value);  // or a leading zero would mean octal
            return std::string();
          },
          ""};
}

std::string check_seconds(const std::string& text) {
  const auto value = parse_real(text);
  if (value && *value > 0 && *value <= 600) return {};
  return fmt::format("'{}' must be a number above 0 and at most 600.", printable(text));
}

size_t parse_size(const std::string& text) {
  const std::map<std::string, double> units{{"", 1},          {"b", 1},        {"kb", 1e3},
                                            {"mb", 1e6},      {"gb", 1e9},     {"kib", 1 << 10},
                                            {"mib", 1 << 20}, {"gib", 1 << 30}};
  if (text == "none") return no_workspace_limit;
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit;
  for (const unsigned char c : text.substr(digits)) {
    if (c != ' ') unit += static_cast<char>(std::tolower(c));
  }
  const auto number = parse_real(text.substr(0, digits));
  if (!number || !units.contains(unit)) {
    throw CLI::ValidationError(
        "--workspace-limit",
        fmt::format("'{}' must be a size such as 0, 4096, 16MiB or 1.5GB, or none.", printable(text)));
  }
  const double bytes = *number * units.at(unit);
  return bytes < static_cast<double>(no_workspace_limit) ? static_cast<size_t>(bytes) : no_workspace_limit;
}

template <class Enum>
void add_choice(CLI::App& command, const std::string& flag, Enum& value,
                const std::map<std::string, Enum>& choices, const std::string& help) {
  const auto choose = [&value, choices](const std::string& name) { value = choices.at(name); };
  command.add_option_function<std::string>(flag, choose, help)->check(CLI::IsMember(choices));
}

void add_threads(CLI::App& command, int& threads) {
  command.add_option("--threads", threads, "Default: ANYDNN_NUM_THREADS, or every usable core")
      ->transform(whole_number(1, std::numeric_limits<int>::max()));
}

void add_device(CLI::App& command, Device& device) {
  add_choice(command, "--device", device, {{"cpu", Device::cpu}, {"cuda", Device::cuda}}, "Default: cpu");
}

void add_common_options(CLI::App& command, Options& options) {
  add_device(command, options.context.device);
  add_threads(command, options.context.threads);
  command.add_option("--simd", options.context.simd, "One of the targets that `anydnn info` lists");
  command.add_flag("--json", options.json, "Print one JSON document");
}

void add_problem_options(CLI::App& command, Options& options) {
  Selection& selection = options.selection;
  command
      .add_option("problems", selection.arguments, "Problems, files with one on each line, or - for stdin")
      ->required();
  auto passes =
      names_of({Pass::forward, Pass::inference, Pass::backward, Pass::backward_data, Pass::backward_filter,
                Pass::backward_bias, Pass::backward_parameters, Pass::statistics, Pass::merge});
  passes.emplace_back(all);
  command.add_option("--pass", selection.passes, "For problems that name none; join several with commas")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CLI::IsMember(passes));
  command.add_option("--layout", selection.layout, "For problems that name none")
      ->check(CLI::IsMember(names_of({Layout::nchw, Layout::nhwc})));
  command.add_option("--dtype", selection.dtype, "For problems that name none")
      ->check(CLI::IsMember(names_of({DataType::f32, DataType::f64, DataType::bf16, DataType::f16})));

  command.add_option_function<std::string>(
      "--workspace-limit", [&](const std::string& text) { options.plan.workspace_limit = parse_size(text); },
      "Such as 0 or 16MiB; default: none");
  add_choice(command, "--math", options.plan.math, {{"standard", Math::standard}, {"strict", Math::strict}},
             "strict rules out transforms such as Winograd's");
  add_common_options(command, options);
}

void add_planning_options(CLI::App& command, Options& options) {
  add_problem_options(command, options);
  command.add_option("--algorithm", options.plan.algorithm, "A name that `anydnn explain` lists, or all");
  // The library takes a missing file for one that is yet to be written, which here would hide a typing error.
  command.add_option("--tuning-file", options.context.tuning_file, "Default: ANYDNN_TUNING_FILE, or none")
      ->check(CLI::ExistingFile);
}

void add_trial_options(CLI::App& command, Options& options) {
  using check::Data;
  add_planning_options(command, options);
  add_choice(command, "--data", options.recipe.data,
             {{"normal", Data::normal}, {"relu", Data::relu}, {"integers", Data::integers}},
             "What the inputs look like; default: normal");
  command.add_option("--seed", options.recipe.seed, "Of the inputs; default: 1")
      ->transform(whole_number(0, std::numeric_limits<int64_t>::max()));
}

void add_demo_options(CLI::App& command, examples::DemoOptions& options) {
  command.add_option_function<std::string>(
      "--data", [&](const std::string& folder) { options.data = folder; },
      "The folder with the four files; default: " + options.data.string());
  command.add_option("--epochs", options.epochs, fmt::format("Default: {}", options.epochs))
      ->transform(whole_number(1, std::numeric_limits<int>::max()));
  add_device(command, options.device);
  add_threads(command, options.threads);
}

int run(int argc, char** argv) {
  Options options;
  int status = 0;

  CLI::App app("Convolution, normalization and the layers around them: plan, check and time them.", "anydnn");
  app.set_version_flag("--version", fmt::format("anydnn {}", version()));
  app.footer("Example:\n  anydnn bench conv x=8x64x56x56 w=64x64x3x3 pad=1 --layout nhwc --pass all");
  app.require_subcommand(0, 1);
  const auto add_command = [&](const char* name, const char* help, int (*action)(const Options&)) {
    return app.add_subcommand(name, help)->callback([&, action] { status = action(options); });
  };

  add_common_options(*add_command("info", "Show what anydnn knows about this machine", run_info), options);
  add_planning_options(*add_command("explain", "Show the planner's choice and its reasons", run_explain),
                       options);

  CLI::App* check = add_command("check", "Compare results with the double-precision reference", run_check);
  add_trial_options(*check, options);
  check->add_flag("--every-output", options.every_output, "Do not sample the outputs of large problems");

  CLI::App* bench = add_command("bench", "Check, then time", run_bench);
  add_trial_options(*bench, options);
  bench->add_option("--seconds", options.seconds, "To time each algorithm on each problem; default: 0.3")
      ->check(check_seconds);

  CLI::App* tune = add_command("tune", "Time every algorithm, and save the rankings", run_tune);
  add_problem_options(*tune, options);
  tune->add_option("--tuning-file", options.context.tuning_file, "To add to; default: ANYDNN_TUNING_FILE");

  examples::DemoOptions demo_options;
  CLI::App* demo = app.add_subcommand("demo", "Train a small residual network on Fashion-MNIST");
  demo->callback([&] { status = examples::train_fashion_mnist(demo_options); });
  add_demo_options(*demo, demo_options);

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_bad_input;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_bad_input;
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw std::runtime_error("cannot write the output.");
  return status;
}

int complain(const std::exception& error, int status) {
  static_cast<void>(std::fprintf(stderr, "anydnn: %s\n", error.what()));
  return status;
}

}  // namespace
}  // namespace anydnn::cli

int main(int argc, char** argv) {
  using namespace anydnn::cli;
  try {
    return run(argc, argv);
  } catch (const anydnn::Error& error) {
    return complain(error, error.code() == anydnn::ErrorCode::bad_argument ? exit_bad_input : exit_failed);
  } catch (const std::exception& error) {
    return complain(error, exit_failed);
  }
}
