// The spelling of each public enum, in the order of its values. One list serves printing and parsing.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

#include "anydnn/anydnn.h"

namespace anydnn {

using Names = std::span<const std::string_view>;

Names names(ActivationKind);
Names names(CombineKind);
Names names(ConvMode);
Names names(DataType);
Names names(Device);
Names names(ErrorCode);
Names names(Layout);
Names names(LocalNormKind);
Names names(Math);
Names names(NormKind);
Names names(NormOps);
Names names(Pass);
Names names(PoolKind);
Names names(ReduceKind);

// False for a number that was cast to the enum but is none of its values.
template <class Enum>
bool is_named(Enum value) {
  return static_cast<size_t>(value) < names(value).size();
}

template <class Enum>
std::optional<Enum> parse_name(std::string_view text) {
  const Names known = names(Enum());
  const auto found = std::ranges::find(known, text);
  if (found == known.end()) return {};
  return static_cast<Enum>(found - known.begin());
}

}  // namespace anydnn
