#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "anydnn/arguments.h"
#include "anydnn/context.h"
#include "anydnn/export.h"
#include "anydnn/problem.h"

namespace anydnn {

enum class Math {
  standard,  // the fastest algorithm that keeps the promises of accuracy and locality
  strict,    // no transforms: each output is a sum of the formula's own products
};

ANYDNN_API std::string_view to_string(Math math);

inline constexpr size_t no_workspace_limit = std::numeric_limits<size_t>::max();

struct PlanOptions {
  size_t workspace_limit = no_workspace_limit;  // in bytes; every problem has a fast answer at 0
  Math math = Math::standard;
  std::string algorithm{};  // a candidate's name, to overrule the planner
  std::string label{};      // names the plan's row in the statistics
};

// An algorithm that the planner considered.
struct Candidate {
  std::string name;
  std::string declined;          // why it cannot run the problem; empty if it can
  std::string detail;            // how it would
  double estimated_seconds = 0;  // on one core, or on the whole GPU
  size_t workspace_size = 0;
  double measured_seconds = 0;  // by tune(), on all the context's threads; 0 if it was not timed
  bool is_default = false;      // the cost model's choice
};

// Memory on the plan's device that the caller lends to a call, of any alignment and contents.
// Without it, the call borrows from the context's pool.
using Workspace = std::optional<std::span<std::byte>>;

// A problem and the algorithm chosen for it. Plans are immutable and cheap to copy; many threads may run one
// at once. Planning times nothing and compiles nothing, and its results are cached.
// This class takes any problem; typed_plan.h gives each pass its named arguments.
class ANYDNN_API Plan {
 public:
  Plan(const Context& context, const Problem& problem, const PlanOptions& options = {});

  // No moves, so that there is no such thing as an empty plan.
  Plan(const Plan&) = default;
  Plan& operator=(const Plan&) = default;

  const Context& context() const;
  const Problem& problem() const;
  std::span<const Operand> operands() const;
  // Of the first output: y, dx, dw or dbias.
  const Dims& output_dims() const;

  const std::string& algorithm() const;
  size_t workspace_size() const;
  // Those that can run come first, the fastest leading.
  std::span<const Candidate> candidates() const;
  // The choice and the candidates, for people.
  std::string explain() const;

  // For Pass::inference. The result does not depend on `weights` afterwards.
  PreparedWeights prepare(const ConstTensor& weights, const std::optional<FoldedNorm>& norm = {}) const;

  // Checks the arguments, then computes. If it refuses them, nothing has been written.
  // On a GPU it only puts the work on the context's stream.
  void run(const Arguments& arguments, Workspace workspace = {}) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace anydnn
