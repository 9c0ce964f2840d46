// The spelling of each public enum, in the order of its values. One list serves printing and parsing.
#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include "anydnn/anydnn.h"

namespace anydnn {

using Names = std::span<const std::string_view>;

Names names(ActivationKind);
Names names(ConvMode);
Names names(DataType);
Names names(Device);
Names names(ErrorCode);
Names names(Layout);
Names names(Math);
Names names(NormOps);
Names names(Pass);
Names names(PoolKind);

// False for a number that was cast to the enum but is none of its values.
template <class Enum>
bool is_named(Enum value) {
  return static_cast<size_t>(value) < names(value).size();
}

}  // namespace anydnn
