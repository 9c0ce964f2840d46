#pragma once

#include <string_view>
#include <vector>

#include "anydnn/arguments.h"

namespace anydnn {

// The operands of a layer whose tensors are all like its x, and which can work in place.
// `saved` names the tensor of the forward pass that the backward pass reads.
std::vector<Operand> same_shape_operands(const auto& layer, Pass pass, std::string_view saved) {
  const auto input = [&](std::string_view name) {
    return Operand{.name = name, .dims = layer.x, .dtype = layer.dtype, .layout = layer.layout};
  };
  const auto output = [&](std::string_view name, std::string_view may_replace) {
    Operand result = input(name);
    result.access = Access::blend;
    result.may_replace = may_replace;
    return result;
  };
  if (pass == Pass::forward) return {input("x"), output("y", "x")};
  return {input(saved), input("dy"), output("dx", "dy")};
}

}  // namespace anydnn
