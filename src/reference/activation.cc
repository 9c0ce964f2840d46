#include "reference/activation.h"

#include "reference/reference.h"

namespace anydnn::reference {

void evaluate(const Activation& activation, Pass pass, Evaluation& evaluation) {
  const Values& x = evaluation.operands[0];
  Values& output = evaluation.operands.back();
  for (int64_t i = 0; i < std::ssize(x.data); ++i) {
    const double result = pass == Pass::forward ? activate(activation.kind, x[i])
                                                : gradient(activation.kind, x[i], evaluation.operands[1][i]);
    evaluation.blend(result, output[i]);
  }
}

}  // namespace anydnn::reference
