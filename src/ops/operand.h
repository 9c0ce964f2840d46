#pragma once

#include <string_view>

#include "anydnn/arguments.h"

namespace anydnn {

// What parameters and statistics are held in beside data of this type.
inline DataType computed_type(DataType dtype) { return dtype == DataType::f64 ? dtype : DataType::f32; }

// Describes tensors of one type and layout. Empty dimensions say that the problem has no use for one.
struct Operands {
  DataType dtype;
  Layout layout = Layout::nchw;

  Operand operator()(std::string_view name, const Dims& dims, Access access = Access::read,
                     std::string_view may_replace = {}) const {
    return {.name = name,
            .dims = dims,
            .dtype = dtype,
            .layout = layout,
            .access = access,
            .may_replace = may_replace};
  }
};

inline constexpr Operands integers{DataType::i32};

inline Dims dims_if(bool is_used, const Dims& dims) { return is_used ? dims : Dims(); }

inline Operand optional(Operand operand, std::string_view needs = {}) {
  operand.optional = true;
  operand.needs = needs;
  return operand;
}

}  // namespace anydnn
