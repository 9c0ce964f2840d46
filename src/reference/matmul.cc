#include "reference/reference.h"
#include "reference/sum.h"

namespace anydnn::reference {

void evaluate(const Matmul& matmul, Pass /*pass*/, Evaluation& evaluation) {
  const Values& a = evaluation.operands[0];
  const Values& b = evaluation.operands[1];
  Values& c = evaluation.operands[2];
  const int64_t depth = matmul.a[1], columns = matmul.b[1];
  for (int64_t index = 0; index < c.dims.elements(); index += evaluation.sample_step) {
    Sum sum;
    for (int64_t k = 0; k < depth; ++k)
      sum += a[index / columns * depth + k] * b[k * columns + index % columns];
    evaluation.blend(sum.value(), c[index]);
  }
}

}  // namespace anydnn::reference
