#pragma once

#include <cstdint>

#include "anydnn/problem.h"
#include "reference/reference.h"

namespace anydnn::check {

// What the activations and gradients look like. Weights are always normal, or integers.
enum class Data {
  normal,    // mean 0, deviation 1
  relu,      // the same with its negative half set to zero
  integers,  // from -3 to 3, so that sums of products are exact
};

struct Recipe {
  uint64_t seed = 1;
  Data data = Data::normal;
  Scalars scalars{};
  bool optional_operands = true;
};

// Seeded operands for a problem in normal form, each exact in its data type. Outputs that the call must not
// read are NaN, and inputs that come from a forward pass are consistent with it.
reference::Evaluation make_inputs(const Problem& problem, const Recipe& recipe = {});

}  // namespace anydnn::check
