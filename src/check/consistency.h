#pragma once

#include "anydnn/problem.h"
#include "reference/reference.h"

namespace anydnn::check {

// Turns independent random operands into ones that a real caller could have: variances are positive, and what
// a backward pass takes from the forward pass comes from the reference's. Call it again after changing x.
void make_consistent(const Problem& problem, reference::Evaluation& inputs);

}  // namespace anydnn::check
