#pragma once

#include <array>
#include <cstdint>

namespace anydnn::reference {

// Philox4x32-10.
std::array<uint32_t, 4> random_block(std::array<uint32_t, 4> counter, std::array<uint32_t, 2> key);

}  // namespace anydnn::reference
