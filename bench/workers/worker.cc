#include "worker.h"

#include <algorithm>
#include <cstring>
#include <iostream>
#include <memory>
#include <optional>

#include <nlohmann/json.hpp>

#include "check/inputs.h"
#include "check/judge.h"
#include "check/values.h"
#include "conv_inputs.h"
#include "core/stopwatch.h"
#include "spot_check.h"

namespace anydnn::bench {
namespace {

using Json = nlohmann::json;

// Still hundreds of outputs at the least, and little next to the time that measuring takes.
constexpr double reference_flops = 1e7;

Array host_array(const Operand& operand) {
  return {Context(Device::cpu), operand.dims, operand.layout, operand.dtype};
}

void make_arrays(const reference::Evaluation& inputs, Job& job) {
  for (size_t i = 0; i < job.operands.size(); ++i) {
    const Operand& operand = job.operands[i];
    Array& array = job.arrays.emplace_back();
    if (!inputs.operands[i].present()) continue;
    array = Array(job.context, operand.dims, operand.layout, operand.dtype);
    if (operand.is_output() && operand.access != Access::update) continue;
    const Array staged = host_array(operand);
    check::write_values(inputs.operands[i], staged);
    copy(job.context, staged, array);
  }
}

// As the peers have them.
void use_full_lengths(const Problem& problem, reference::Evaluation& inputs) {
  const auto* ctc = std::get_if<Ctc>(&problem.operation);
  if (ctc == nullptr) return;
  reference::Named named(problem, inputs);
  std::ranges::fill(named["lengths"].data, static_cast<double>(ctc->x[0]));
  std::ranges::fill(named["label_lengths"].data, static_cast<double>(ctc->labels));
}

// Every bit set is a NaN, so a route cannot pass on what another one wrote.
void spoil_outputs(const Job& job) {
  for (size_t i = 0; i < job.operands.size(); ++i) {
    const Operand& operand = job.operands[i];
    if (!operand.is_output() || operand.access == Access::update || !job.arrays[i].present()) continue;
    const Array staged = host_array(operand);
    std::memset(staged.data(), 0xff, static_cast<size_t>(operand.dims.elements()) * size_of(operand.dtype));
    copy(job.context, staged, job.arrays[i]);
  }
}

std::vector<reference::Values> read_outputs(const Job& job, bool only_images) {
  std::vector<reference::Values> outputs(job.operands.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!job.operands[i].is_output() || !job.arrays[i].present()) continue;
    if (only_images && job.operands[i].dims != job.operands[0].dims) continue;
    const Array staged = host_array(job.operands[i]);
    copy(job.context, job.arrays[i], staged);
    outputs[i] = check::read_values(staged);
  }
  return outputs;
}

// A problem, loaded.
class Case {
 public:
  Case(const Contestant& contestant, const Context& context, const Problem& problem, const Json& request)
      : job_{context,
             problem,
             operands(problem),
             {},
             request.at("weight_copies"),
             request.value("every_algorithm", false)},
        batch_(request.at("batch")) {
    const check::Data data = request.at("data") == "relu" ? check::Data::relu : check::Data::normal;
    const bool bias = request.at("conv_bias");
    if (!contestant.computes) {
      job_.arrays.resize(job_.operands.size());
    } else if (request.at("plain_conv") && context.device() == Device::cpu &&
               problem.pass != Pass::backward_bias) {
      const ConvInputs inputs{data, bias, request.value("files", Json::object()),
                              request.value("outliers", 0.0)};
      make_arrays(inputs, job_);
      spot_check_.emplace(job_, inputs.files.empty());
    } else {
      const bool optional_operands = std::holds_alternative<Conv>(problem.operation)
                                         ? bias
                                         : !std::holds_alternative<LocalNorm>(problem.operation);
      reference::Evaluation inputs =
          check::make_inputs(problem, {.data = data, .optional_operands = optional_operands});
      use_full_lengths(problem, inputs);
      make_arrays(inputs, job_);
      judge_.emplace(problem, std::move(inputs), reference_flops);
    }
    routes_ = contestant.routes(job_);
  }

  const Job& job() const { return job_; }

  Json describe() const {
    Json names = Json::array();
    for (const Route& route : routes_) names.push_back(route.name);
    return {{"routes", names}};
  }

  Json check(size_t index) const {
    const Route& route = routes_.at(index);
    route.prepare(1);
    spot_check_ ? spot_check_->spoil() : spoil_outputs(job_);
    const Stopwatch call;
    route.run(0);
    job_.context.synchronize();
    const double seconds = call.seconds();
    if (!spot_check_ && !judge_) return {{"seconds", seconds}};
    const check::Verdict verdict =
        spot_check_ ? spot_check_->verdict()
                    : (*judge_)(read_outputs(job_, route.has_own_statistics), route.has_own_statistics);
    return {{"seconds", seconds}, {"error", verdict.error}, {"bound", verdict.bound}};
  }

  Json time(size_t index, double seconds, size_t fewest_samples) {
    const Route& route = routes_.at(index);
    route.prepare(job_.weight_copies);
    size_t& calls = calls_[index];
    std::vector<double> samples;
    const Stopwatch turn;
    do {
      const Stopwatch one;
      for (int i = 0; i < batch_; ++i) route.run(calls++ % job_.weight_copies);
      job_.context.synchronize();
      samples.push_back(one.seconds() / batch_);
    } while (turn.seconds() < seconds || samples.size() < fewest_samples);
    return {{"samples", samples}};
  }

 private:
  Job job_;
  int batch_;
  std::vector<Route> routes_;
  std::map<size_t, size_t> calls_;  // by route
  // One or the other.
  std::optional<SpotCheck> spot_check_;
  std::optional<check::Judge> judge_;
};

Json load(const Contestant& contestant, const Context& context, const Json& request,
          std::unique_ptr<Case>& loaded) {
  loaded.reset();
  const Problem problem = parse_problem(request.at("problem").get<std::string>());
  try {
    loaded = std::make_unique<Case>(contestant, context, problem, request);
    return loaded->describe();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_supported) throw;
    return {{"declined", error.what()}};
  }
}

void reply(const Json& answer) { std::cout << answer << '\n' << std::flush; }

}  // namespace

int serve(const Contestant& contestant, Device device) {
  try {
    const Context context(device);
    std::unique_ptr<Case> loaded;
    reply({{"version", contestant.version}, {"unavailable", contestant.unavailable}});
    for (std::string line; std::getline(std::cin, line);) {
      const Json request = Json::parse(line);
      if (request.at("do") == "load") {
        reply(load(contestant, context, request, loaded));
      } else if (loaded == nullptr) {
        throw std::logic_error("no problem is loaded");
      } else if (request.at("do") == "check") {
        reply(loaded->check(request.at("route")));
      } else if (request.at("do") == "inspect") {
        reply(contestant.inspect(loaded->job()));
      } else {
        reply(loaded->time(request.at("route"), request.at("seconds"), request.at("samples")));
      }
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace anydnn::bench
