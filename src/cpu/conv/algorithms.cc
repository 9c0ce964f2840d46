#include "cpu/algorithm.h"

namespace anydnn::cpu {

std::span<const Algorithm> algorithms(const Conv&, Pass) { return {}; }
std::span<const Algorithm> algorithms(const Matmul&, Pass) { return {}; }

}  // namespace anydnn::cpu
