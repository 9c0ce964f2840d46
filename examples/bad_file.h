#pragma once

#include <filesystem>
#include <utility>

#include <fmt/core.h>

#include <anydnn/error.h>

namespace anydnn::examples {

template <class... Values>
[[noreturn]] void bad_file(const std::filesystem::path& path, fmt::format_string<Values...> sentence,
                           Values&&... values) {
  throw Error(ErrorCode::bad_argument,
              path.string() + ": " + fmt::format(sentence, std::forward<Values>(values)...));
}

}  // namespace anydnn::examples
