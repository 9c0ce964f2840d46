#include <algorithm>
#include <cmath>

#include "reference/channels.h"
#include "reference/reference.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

// `at(c)` is the index of channel c at one position.
void forward(int64_t channels, const auto& at, Evaluation& evaluation) {
  auto [x, y] = evaluation.first<2>();
  double largest = -HUGE_VAL;
  for (int64_t c = 0; c < channels; ++c) largest = std::max(largest, x[at(c)]);
  Sum sum;
  for (int64_t c = 0; c < channels; ++c) sum += std::exp(x[at(c)] - largest);
  for (int64_t c = 0; c < channels; ++c)
    evaluation.blend(std::exp(x[at(c)] - largest) / sum.value(), y[at(c)]);
}

void backward(int64_t channels, const auto& at, Evaluation& evaluation) {
  auto [y, dy, dx] = evaluation.first<3>();
  Sum sum;
  for (int64_t c = 0; c < channels; ++c) sum += y[at(c)] * dy[at(c)];
  for (int64_t c = 0; c < channels; ++c) evaluation.blend(y[at(c)] * (dy[at(c)] - sum.value()), dx[at(c)]);
}

}  // namespace

void evaluate(const Softmax& softmax, Pass pass, Evaluation& evaluation) {
  const ChannelShape shape(softmax.x);
  for (int64_t n = 0; n < shape.batch; ++n) {
    for (int64_t pixel = 0; pixel < shape.pixels; ++pixel) {
      const auto at = [&](int64_t c) { return shape.index(n, c, pixel); };
      if (pass == Pass::forward) forward(shape.channels, at, evaluation);
      if (pass == Pass::backward) backward(shape.channels, at, evaluation);
    }
  }
}

}  // namespace anydnn::reference
