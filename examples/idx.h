// The IDX format of MNIST and its relatives: two zero bytes, a type, a rank, big-endian sizes, the elements.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace anydnn::examples {

inline constexpr int64_t max_idx_bytes = int64_t{1} << 30;

struct Idx {
  std::vector<int64_t> sizes;
  std::vector<uint8_t> elements;  // row-major
};

// Reads a file, plain or gzipped, of unsigned bytes in `rank` dimensions. Throws an Error that names the file
// unless it holds exactly what its header says, and no more than max_idx_bytes.
Idx read_idx(const std::filesystem::path& path, int rank);

}  // namespace anydnn::examples
