// Small files that many processes share. Failures throw ErrorCode::bad_argument with the system's reason.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace anydnn::os {

// A missing file reads as empty. Refuses one that is larger than `max_bytes` or is not a regular file.
std::string read_file(const std::filesystem::path& path, size_t max_bytes);

// Replaces the file's contents by change(contents), creating it if need be. Threads and processes take turns,
// and readers see either the old contents or the new, even if the writer is killed or `change` throws.
// Symbolic links are followed. The mode is kept, and so are the owner and group where the caller may set
// them.
void update_file(const std::filesystem::path& path, size_t max_bytes,
                 const std::function<std::string(std::string_view)>& change);

}  // namespace anydnn::os
