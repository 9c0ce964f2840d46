#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ops/backend.h"

namespace anydnn {

// Dense tensors to time a problem on, for each operand that is not optional. Their values are random in
// [0.5, 1): zeros or outliers would send Winograd's tiles direct, and a variance must not be negative.
struct SampleOperands {
  SampleOperands(std::span<const Operand> operands, Queue& queue, Device device);

  std::array<Tensor, Arguments::max_operands> tensors{};
  std::vector<std::shared_ptr<void>> memory;
};

}  // namespace anydnn
