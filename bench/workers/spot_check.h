// Checks a plain convolution on a sample of its outputs, each a dot product of two views of the job's arrays.
// check::Judge takes any problem, but converts whole tensors to doubles, which takes longer than measuring.
#pragma once

#include <vector>

#include "check/judge.h"
#include "worker.h"

namespace anydnn::bench {

class SpotCheck {
 public:
  // The job's arrays must be on the host. Unless its data have `zero_mean`, the error is relative to the
  // operation on absolute values, as the promise of accuracy has it.
  SpotCheck(const Job& job, bool zero_mean);

  // Sets the sampled outputs to NaN, so that a route cannot pass on what another one wrote.
  void spoil() const;
  check::Verdict verdict() const;

 private:
  struct Sample {
    Tensor output;
    double expected;
  };

  std::vector<Sample> samples_;
  double scale_ = 0;
  double bound_;
};

}  // namespace anydnn::bench
