#pragma once

#include <vector>

#include "anydnn/anydnn.h"
#include "reference/reference.h"

namespace anydnn::check {

// A plan's operands as dense arrays on its device, ready to run as often as wanted.
class Workload {
 public:
  Workload(const Context& context, const Plan& plan, const reference::Evaluation& inputs);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  const Context& context() const { return context_; }
  void run() const { plan_.run(arguments_); }
  const Arguments& arguments() const { return arguments_; }
  // One per operand; those that are absent have no dimensions.
  const std::vector<Array>& arrays() const { return arrays_; }

  // What the outputs hold now, in the order of the operands. Inputs are left absent.
  std::vector<reference::Values> outputs() const;

 private:
  Context context_;
  Plan plan_;
  std::vector<Array> arrays_;
  PreparedWeights prepared_;
  Arguments arguments_;
};

}  // namespace anydnn::check
