// A worker is one contestant's process. It answers the driver's requests, one JSON object on each line; see
// compare/worker.py for the protocol. All C++ workers get the same inputs and are judged by the same code.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "anydnn/anydnn.h"

namespace anydnn::bench {

struct Job {
  Context context;
  Problem problem;
  std::vector<Operand> operands;
  std::vector<Array> arrays;     // one for each operand, in the user's layout; absent if unused
  size_t weight_copies = 1;      // to prepare, for inference
  bool every_algorithm = false;  // for anydnn: the planner's other candidates follow its choice
};

// One way from the job's inputs to its outputs.
struct Route {
  std::string name;
  // Prepares weights until there are that many copies. Most routes lose while they have only one.
  std::function<void(size_t weight_copies)> prepare;
  // All that is timed.
  std::function<void(size_t weight_copy)> run;
  bool has_own_statistics = false;  // in a form of its own, so that only its images can be judged
};

using Figures = std::map<std::string, double>;

struct Contestant {
  std::string version;
  std::string unavailable{};  // why it can do nothing on this machine
  // Throws ErrorCode::not_supported to decline the job.
  std::function<std::vector<Route>(const Job&)> routes;
  // What one call does, apart from taking time.
  std::function<Figures(const Job&)> inspect{};
  bool computes = true;  // a limit gets no arrays, and is not judged
};

// Serves stdin to its end, with the jobs' arrays on `device`, and returns the exit status.
int serve(const Contestant& contestant, Device device = Device::cpu);

}  // namespace anydnn::bench
