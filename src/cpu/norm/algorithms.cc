#include "cpu/algorithm.h"

namespace anydnn::cpu {

std::span<const Algorithm> algorithms(const Norm&, Pass) { return {}; }

}  // namespace anydnn::cpu
