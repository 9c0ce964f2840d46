// What each operation tells the rest of the library, in a specialization of Rules with these members:
//
//   name       the first word of its text form
//   passes     those that it has
//   passes_of  those that one problem has; only where they differ
//   fields     calls visit(key, member, presence) for each member; this is the text form, and the hash
//   normalize  refuses what is invalid, and gives each per-axis field one value per axis
//   check_pass refuses fields that a pass cannot honour; only where there are such
//   operands   the tensors of a pass, in the order of its struct's arguments()
//   check_values refuses lengths and labels that are out of range; only where there are such
//   flops      what the direct formula takes
//
// The last three are given only operations in normal form.
#pragma once

#include <cstdint>
#include <string_view>

#include "anydnn/problem.h"

namespace anydnn {

template <class Op>
struct Rules;

enum class Presence {
  required,  // in the text form
  optional,  // printed unless it has its default value
  printed,   // optional, but always printed
};

// Refuses a tensor whose rank is outside the bounds, or whose dimensions check_dims refuses.
void check_shape(std::string_view name, const Dims& dims, int least_rank, int most_rank);

// Gives `values` one entry per spatial axis, each from `least` to max_step.
void normalize_per_axis(std::string_view name, Dims& values, int axes, int64_t least);

// Refuses an i32 vector on the host with a value that is not from 0 to `most`.
void check_lengths(std::string_view name, const Tensor& lengths, int64_t most);

// The positions of a window along one axis of x. Refuses a window that is larger than the padded input.
int64_t window_positions(const Dims& x, int axis, int64_t window_span, int64_t stride, int64_t before,
                         int64_t after);

}  // namespace anydnn
