// A problem is one pass of one operation. It has a text form, which logs print and the command reads:
//
//   conv x=16x64x56x56 w=64x64x3x3 pad=1x1 layout=nhwc dtype=f32 pass=backward_filter
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "anydnn/activation.h"
#include "anydnn/arguments.h"
#include "anydnn/conv.h"
#include "anydnn/ctc.h"
#include "anydnn/dropout.h"
#include "anydnn/export.h"
#include "anydnn/grid.h"
#include "anydnn/im2col.h"
#include "anydnn/local_norm.h"
#include "anydnn/matmul.h"
#include "anydnn/norm.h"
#include "anydnn/pool.h"
#include "anydnn/softmax.h"
#include "anydnn/tensor_ops.h"

namespace anydnn {

using Operation = std::variant<Conv, Matmul, Norm, Activation, Pool, Softmax, Dropout, LocalNorm, Fill,
                               Transform, Combine, Reduce, Ctc, AffineGrid, GridSample, Im2col>;

struct Problem {
  Operation operation{};
  Pass pass = Pass::forward;

  bool operator==(const Problem&) const = default;
};

ANYDNN_API std::string to_string(const Problem& problem);

// Reads and validates the text form. Case and spacing are free, and `#` starts a comment.
// `defaults` holds fields, such as "layout=nhwc pass=inference", that apply where the operation has such a
// field and `text` leaves it out.
ANYDNN_API Problem parse_problem(std::string_view text, std::string_view defaults = {});

// The passes that an operation has.
ANYDNN_API std::vector<Pass> passes(const Operation& operation);

// The problem's tensors, in the order of Arguments::tensors. One that the problem has no use for, such as z
// without a fused add, keeps its place and has no dimensions.
ANYDNN_API std::vector<Operand> operands(const Problem& problem);

// The floating-point operations that the direct formula takes.
ANYDNN_API double flops(const Problem& problem);

}  // namespace anydnn
