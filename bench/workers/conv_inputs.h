// A convolution's inputs, made at the speed of a copy. Drawing each value as a double, as check::make_inputs
// does, takes longer than measuring the layer.
#pragma once

#include <map>
#include <string>

#include "check/inputs.h"
#include "worker.h"

namespace anydnn::bench {

struct ConvInputs {
  check::Data data = check::Data::normal;
  bool bias = true;
  std::map<std::string, std::string> files{};  // by operand: its elements as they lie in memory
  double outliers = 0;                         // the share of the first operand's pixels that hold one
};

// Allocates the job's arrays, which must be on the host, and fills those that it reads.
void make_arrays(const ConvInputs& inputs, Job& job);

}  // namespace anydnn::bench
