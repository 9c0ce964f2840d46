// Holds results to the promise of accuracy.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "anydnn/problem.h"
#include "reference/reference.h"

namespace anydnn::check {

struct Verdict {
  std::string_view operand;  // the output with the largest error
  double error = 0;          // relative, in the L2 norm; infinite if a NaN or an Inf is out of place
  double bound = 0;
  int64_t compared = 0;  // elements, over all outputs

  bool passed() const { return error <= bound; }
};

// The reference's answer to one set of inputs, against which any number of results can be judged.
class Judge {
 public:
  // If the problem takes more than `most_flops`, an even sample of its outputs is compared.
  Judge(const Problem& problem, reference::Evaluation inputs, double most_flops = 4e8);

  // `outputs` is in the order of the operands; inputs among them are ignored.
  Verdict operator()(std::span<const reference::Values> outputs, bool only_given = false) const;

  const reference::Evaluation& expected() const { return expected_; }

 private:
  std::vector<Operand> operands_;
  reference::Evaluation expected_;
  std::vector<double> scales_;  // per operand: the norm that errors are relative to
};

}  // namespace anydnn::check
