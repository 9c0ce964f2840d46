// The door for a call's arguments: whatever passes here, algorithms may trust.
#pragma once

#include <span>

#include "anydnn/arguments.h"
#include "ops/backend.h"

namespace anydnn {

// The tensor with the operand's dimensions: a flat buffer takes them on, and any other must have them.
Tensor bind_tensor(const Operand& operand, const ConstTensor& given, Device device);

// Makes the norm's four tensors the call's, for a convolution of that type with that many output channels.
void bind_norm(const FoldedNorm& norm, int64_t channels, DataType dtype, Call& call);

// Refuses a well-formed tensor whose elements the queue's kernels cannot use.
void check_memory(const Queue& queue, std::string_view name, const ConstTensor& tensor);

// Fills in the call's tensors and scalars. Refuses, besides, what is missing or unwanted, and outputs or
// workspace that overlap themselves or anything else, and memory that is not on the device of `call.queue`.
void bind_arguments(std::span<const Operand> operands, const Arguments& arguments,
                    std::span<const std::byte> workspace, Device device, Call& call);

}  // namespace anydnn
