#include "reference/reference.h"

#include <algorithm>

namespace anydnn::reference {

Values& Named::operator[](std::string_view name) {
  const auto found = std::ranges::find(described_, name, &Operand::name);
  return found == described_.end() ? absent_
                                   : evaluation_.operands[static_cast<size_t>(found - described_.begin())];
}

void evaluate(const Problem& problem, Evaluation& evaluation) {
  std::visit([&](const auto& op) { evaluate(op, problem.pass, evaluation); }, problem.operation);
}

}  // namespace anydnn::reference
