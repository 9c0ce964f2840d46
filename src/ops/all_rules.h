#pragma once

#include <type_traits>
#include <variant>

#include "ops/activation.h"
#include "ops/conv.h"
#include "ops/ctc.h"
#include "ops/dropout.h"
#include "ops/grid.h"
#include "ops/im2col.h"
#include "ops/local_norm.h"
#include "ops/matmul.h"
#include "ops/norm.h"
#include "ops/pool.h"
#include "ops/softmax.h"
#include "ops/tensor_ops.h"

namespace anydnn {

// Calls visit(rules, op) with the operation's own type and its Rules.
decltype(auto) with_rules(auto& operation, auto&& visit) {
  return std::visit([&](auto& op) { return visit(Rules<std::remove_cvref_t<decltype(op)>>(), op); },
                    operation);
}

}  // namespace anydnn
