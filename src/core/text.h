#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace anydnn {

// "0 B", "12.5 KiB", "3.0 MiB"
std::string format_bytes(size_t bytes);

// "850 us", "1.25 ms", "3.10 s"
std::string format_seconds(double seconds);

// Users' text made fit for one line of a message: control characters escaped, and cut if it is very long.
std::string printable(std::string_view text);

// Empty unless all of `text` is one number in range.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_real(std::string_view text);

}  // namespace anydnn
