#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "anydnn/error.h"
#include "anydnn/problem.h"

namespace anydnn {

// The same problem with one value per axis in each per-axis field. Refuses an invalid one.
Problem normalized(Problem problem);

// Refuses lengths and labels that are out of range. The tensors are bound, and on the host.
void check_values(const Problem& problem, std::span<const Tensor> tensors);

// "conv backward_data"
std::string title(const Problem& problem);

size_t hash(const Problem& problem);

// Runs `step`, and puts the problem's title before the message of any Error.
decltype(auto) blaming(const Problem& problem, auto&& step) {
  try {
    return step();
  } catch (const Error& error) {
    throw Error(error.code(), title(problem) + ": " + error.what());
  }
}

}  // namespace anydnn
