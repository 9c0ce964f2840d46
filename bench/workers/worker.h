// A worker is one contestant's process. It answers the driver's requests, one JSON object on each line; see
// compare/worker.py for the protocol. All C++ workers get the same inputs and are judged by the same code.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "anydnn/anydnn.h"

namespace anydnn::bench {

struct Job {
  Context context;
  Problem problem;
  std::vector<Operand> operands;
  std::vector<Array> arrays;  // one for each operand, in the user's layout
  size_t weight_copies = 1;   // to prepare, for inference
};

// One way from the job's inputs to its outputs. `run` is all that is timed; it is told which weights to use.
struct Route {
  std::string name;
  std::function<void(size_t weight_copy)> run;
};

struct Contestant {
  std::string version;
  std::string unavailable{};  // why it can do nothing on this machine
  // Throws ErrorCode::not_supported to decline the job.
  std::function<std::vector<Route>(const Job&)> routes;
};

// Serves stdin to its end, with the jobs' arrays on `device`, and returns the exit status.
int serve(const Contestant& contestant, Device device = Device::cpu);

}  // namespace anydnn::bench
