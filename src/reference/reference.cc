#include "reference/reference.h"

namespace anydnn::reference {

void evaluate(const Problem& problem, Evaluation& evaluation) {
  std::visit([&](const auto& op) { evaluate(op, problem.pass, evaluation); }, problem.operation);
}

}  // namespace anydnn::reference
