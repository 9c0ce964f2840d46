#pragma once

#include <utility>

#include <fmt/core.h>

#include "anydnn/dims.h"
#include "anydnn/error.h"

namespace anydnn {

template <class... Values>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Values...> sentence, Values&&... values) {
  throw Error(code, fmt::format(sentence, std::forward<Values>(values)...));
}

// Throws ErrorCode::bad_argument. The sentence names the argument, its value and what would be right.
template <class... Values>
[[noreturn]] void reject(fmt::format_string<Values...> sentence, Values&&... values) {
  fail(ErrorCode::bad_argument, sentence, std::forward<Values>(values)...);
}

}  // namespace anydnn

// Messages show dimensions as [8, 64, 56, 56].
template <>
struct fmt::formatter<anydnn::Dims> {
  static constexpr auto parse(format_parse_context& context) { return context.begin(); }

  static auto format(const anydnn::Dims& dims, format_context& context) {
    auto out = fmt::format_to(context.out(), "[");
    for (int axis = 0; axis < dims.rank(); ++axis)
      out = fmt::format_to(out, "{}{}", axis ? ", " : "", dims[axis]);
    return fmt::format_to(out, "]");
  }
};
