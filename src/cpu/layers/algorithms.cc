#include "cpu/algorithm.h"

namespace anydnn::cpu {

std::span<const Algorithm> algorithms(const Activation&, Pass) { return {}; }
std::span<const Algorithm> algorithms(const Pool&, Pass) { return {}; }
std::span<const Algorithm> algorithms(const Softmax&, Pass) { return {}; }

}  // namespace anydnn::cpu
