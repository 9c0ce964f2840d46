// anydnn: convolution, normalization and the layers around them, forward and backward.
//
// Describe a problem, plan it once, run it often:
//
//   anydnn::Context ctx;
//   const anydnn::Conv conv{.x = {8, 64, 56, 56}, .w = {128, 64, 3, 3}, .padding = {1, 1}};
//   const auto plan = anydnn::plan_forward(ctx, conv);
//   plan.run({.x = images, .w = filters, .y = y});
#pragma once

#include "anydnn/activation.h"  // IWYU pragma: export
#include "anydnn/array.h"       // IWYU pragma: export
#include "anydnn/context.h"     // IWYU pragma: export
#include "anydnn/conv.h"        // IWYU pragma: export
#include "anydnn/ctc.h"         // IWYU pragma: export
#include "anydnn/dropout.h"     // IWYU pragma: export
#include "anydnn/error.h"       // IWYU pragma: export
#include "anydnn/executor.h"    // IWYU pragma: export
#include "anydnn/grid.h"        // IWYU pragma: export
#include "anydnn/im2col.h"      // IWYU pragma: export
#include "anydnn/local_norm.h"  // IWYU pragma: export
#include "anydnn/matmul.h"      // IWYU pragma: export
#include "anydnn/norm.h"        // IWYU pragma: export
#include "anydnn/plan.h"        // IWYU pragma: export
#include "anydnn/pool.h"        // IWYU pragma: export
#include "anydnn/problem.h"     // IWYU pragma: export
#include "anydnn/softmax.h"     // IWYU pragma: export
#include "anydnn/statistics.h"  // IWYU pragma: export
#include "anydnn/tensor.h"      // IWYU pragma: export
#include "anydnn/tensor_ops.h"  // IWYU pragma: export
#include "anydnn/tune.h"        // IWYU pragma: export
#include "anydnn/typed_plan.h"  // IWYU pragma: export
