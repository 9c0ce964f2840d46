#include "worker.h"

#include <cstring>
#include <iostream>
#include <memory>

#include <nlohmann/json.hpp>

#include "check/inputs.h"
#include "check/judge.h"
#include "check/values.h"
#include "core/stopwatch.h"

namespace anydnn::bench {
namespace {

using Json = nlohmann::json;

// Still hundreds of outputs at the least, and little next to the time that measuring takes.
constexpr double reference_flops = 1e7;

Array host_array(const Operand& operand) {
  return {Context(Device::cpu), operand.dims, operand.layout, operand.dtype};
}

Job make_job(const Context& context, const Problem& problem, const reference::Evaluation& inputs,
             size_t weight_copies) {
  Job job{context, problem, operands(problem), {}, weight_copies};
  for (size_t i = 0; i < job.operands.size(); ++i) {
    const Operand& operand = job.operands[i];
    Array& array = job.arrays.emplace_back();
    if (!inputs.operands[i].present()) continue;
    array = Array(context, operand.dims, operand.layout, operand.dtype);
    if (operand.is_output() && operand.access != Access::update) continue;
    const Array staged = host_array(operand);
    check::write_values(inputs.operands[i], staged);
    copy(context, staged, array);
  }
  return job;
}

// A problem, loaded.
class Case {
 public:
  Case(const Contestant& contestant, const Context& context, const Problem& problem,
       reference::Evaluation inputs, size_t weight_copies, int batch)
      : job_(make_job(context, problem, inputs, weight_copies)),
        routes_(contestant.routes(job_)),
        judge_(problem, std::move(inputs), reference_flops),
        batch_(batch) {}

  Json describe() const {
    Json names = Json::array();
    for (const Route& route : routes_) names.push_back(route.name);
    return {{"routes", names}};
  }

  Json check(size_t route) {
    // Every bit set is a NaN, so a route cannot pass on what another one wrote.
    for (size_t i = 0; i < job_.operands.size(); ++i) {
      const Operand& operand = job_.operands[i];
      if (!operand.is_output() || operand.access == Access::update || !job_.arrays[i].present()) continue;
      const Array staged = host_array(operand);
      std::memset(staged.data(), 0xff, static_cast<size_t>(operand.dims.elements()) * size_of(operand.dtype));
      copy(job_.context, staged, job_.arrays[i]);
    }
    call(routes_.at(route));

    std::vector<reference::Values> outputs(job_.operands.size());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!job_.operands[i].is_output() || !job_.arrays[i].present()) continue;
      const Array staged = host_array(job_.operands[i]);
      copy(job_.context, job_.arrays[i], staged);
      outputs[i] = check::read_values(staged);
    }
    const check::Verdict verdict = judge_(outputs);
    return {{"error", verdict.error}, {"bound", verdict.bound}};
  }

  Json time(size_t route, double seconds) {
    std::vector<double> samples;
    const Stopwatch turn;
    do {
      const Stopwatch one;
      for (int i = 0; i < batch_; ++i) call(routes_.at(route));
      job_.context.synchronize();
      samples.push_back(one.seconds() / batch_);
    } while (turn.seconds() < seconds);
    return {{"samples", samples}};
  }

 private:
  void call(const Route& route) { route.run(calls_++ % job_.weight_copies); }

  Job job_;
  std::vector<Route> routes_;
  check::Judge judge_;
  int batch_;
  size_t calls_ = 0;
};

Json load(const Contestant& contestant, const Context& context, const Json& request,
          std::unique_ptr<Case>& loaded) {
  loaded.reset();
  const Problem problem = parse_problem(request.at("problem").get<std::string>());
  const check::Recipe recipe{.data = request.at("data") == "relu" ? check::Data::relu : check::Data::normal,
                             .optional_operands = request.at("conv_bias").get<bool>() ||
                                                  !std::holds_alternative<Conv>(problem.operation)};
  try {
    loaded =
        std::make_unique<Case>(contestant, context, problem, check::make_inputs(problem, recipe),
                               request.at("weight_copies").get<size_t>(), request.at("batch").get<int>());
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
      } else {
        reply(loaded->time(request.at("route"), request.at("seconds")));
      }
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace anydnn::bench
