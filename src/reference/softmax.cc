#include <algorithm>
#include <cmath>

#include "reference/channels.h"
#include "reference/reference.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

// `at(c)` is the index of channel c at one position.
void forward(bool takes_log, int64_t channels, const auto& at, Evaluation& evaluation) {
  auto [x, y] = evaluation.first<2>();
  double largest = -HUGE_VAL;
  for (int64_t c = 0; c < channels; ++c) largest = std::max(largest, x[at(c)]);
  Sum sum;
  for (int64_t c = 0; c < channels; ++c) sum += std::exp(x[at(c)] - largest);
  for (int64_t c = 0; c < channels; ++c) {
    const double lowered = x[at(c)] - largest;
    evaluation.blend(takes_log ? lowered - std::log(sum.value()) : std::exp(lowered) / sum.value(), y[at(c)]);
  }
}

void backward(bool takes_log, int64_t channels, const auto& at, Evaluation& evaluation) {
  auto [y, dy, dx] = evaluation.first<3>();
  Sum sum;
  for (int64_t c = 0; c < channels; ++c) sum += (takes_log ? 1 : y[at(c)]) * dy[at(c)];
  for (int64_t c = 0; c < channels; ++c) {
    const int64_t i = at(c);
    evaluation.blend(takes_log ? dy[i] - std::exp(y[i]) * sum.value() : y[i] * (dy[i] - sum.value()), dx[i]);
  }
}

}  // namespace

void evaluate(const Softmax& softmax, Pass pass, Evaluation& evaluation) {
  ChannelShape shape(softmax.x);
  if (softmax.whole_samples) shape.channels *= std::exchange(shape.pixels, 1);
  for (int64_t n = 0; n < shape.batch; ++n) {
    for (int64_t pixel = 0; pixel < shape.pixels; ++pixel) {
      const auto at = [&](int64_t c) { return shape.index(n, c, pixel); };
      if (pass == Pass::forward) forward(softmax.log, shape.channels, at, evaluation);
      if (pass == Pass::backward) backward(softmax.log, shape.channels, at, evaluation);
    }
  }
}

}  // namespace anydnn::reference
