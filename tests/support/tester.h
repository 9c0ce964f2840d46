// Runs one problem in every way that the library can, and holds each result to the reference:
//
//   EXPECT_TRUE(Tester("conv x=2x17x9x9 w=5x17x3x3 pad=1").matches_reference());
//
// Every tensor and the workspace lie against guard pages, inputs are read-only, and whatever a call may not
// read is NaN. A newly listed algorithm or SIMD target is covered without a change to any test.
// A GPU gets copies of those pages, each an allocation of its own, whose ends the sanitizers watch.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <gtest/gtest.h>

#include "anydnn/anydnn.h"
#include "check/inputs.h"
#include "reference/reference.h"
#include "support/device.h"
#include "support/guarded_tensor.h"

namespace anydnn::test {

enum class Strides {
  dense,      // in the problem's layout
  mixed,      // dense, each operand in either layout
  arbitrary,  // each operand its own random_strides()
};

struct Trial {
  check::Recipe recipe{};  // its seed also draws the strides
  Strides strides = Strides::dense;
  PlanOptions options{};  // naming an algorithm leaves out the others
  bool in_place = false;  // an output that may overwrite an input does
  int threads = 2;
};

// One way to run a problem.
struct Variant {
  std::string simd;  // one of tested_targets()
  std::string algorithm;
};

// One per operand, in their order; inputs are left absent.
using Outputs = std::vector<reference::Values>;

// A plan's operands and an exactly sized workspace, all in guarded memory.
class GuardedCall {
 public:
  GuardedCall(const Plan& plan, const reference::Evaluation& inputs, const Trial& trial = {},
              Flush flush = Flush::back);
  GuardedCall(const GuardedCall&) = delete;
  GuardedCall& operator=(const GuardedCall&) = delete;

  void run() const;
  const Arguments& arguments() const { return arguments_; }
  Outputs outputs() const;
  // The name of something that was written out of bounds; empty if nothing was.
  std::string_view overrun() const;

 private:
  Plan plan_;
  GuardedBuffer workspace_;
  std::vector<std::optional<GuardedTensor>> tensors_;
  std::vector<bool> written_;
  // On a GPU.
  std::optional<Mirror> workspace_mirror_;
  std::vector<std::optional<Mirror>> mirrors_;
  PreparedWeights prepared_;
  Arguments on_host_, arguments_;
};

class Tester {
 public:
  explicit Tester(const Problem& problem, const Trial& trial = {});
  explicit Tester(std::string_view text, const Trial& trial = {}) : Tester(parse_problem(text), trial) {}

  const Problem& problem() const { return problem_; }
  const reference::Evaluation& inputs() const { return inputs_; }
  // An operand's values before the call, in row-major order, to edit.
  reference::Values& operator[](std::string_view operand) { return inputs_.operands[index_of(operand)]; }
  size_t index_of(std::string_view operand) const;

  // Each SIMD target with each algorithm that does not decline. Throws if there is none.
  std::vector<Variant> variants() const;
  // The plan on the variant's SIMD target, in a context that otherwise has these options.
  Plan plan(const Variant& variant, const ContextOptions& context) const;

  Outputs expected() const;
  // One guarded run. A stray write fails the test.
  Outputs run(const Variant& variant, Flush flush = Flush::back) const;

  // Each variant, flush against either guard, is within the promised accuracy.
  testing::AssertionResult matches_reference() const;
  testing::AssertionResult matches_reference(const Variant& variant) const;

  // All that it takes to repeat the run, for a failure's message.
  std::string describe(const Variant& variant) const;

 private:
  testing::AssertionResult judge(const std::vector<Variant>& variants) const;

  Problem problem_;
  Trial trial_;
  reference::Evaluation inputs_;
};

// Whether two results are the same down to the signs of zeros and the payloads of NaNs.
testing::AssertionResult same_bits(const Outputs& a, const Outputs& b);

}  // namespace anydnn::test
