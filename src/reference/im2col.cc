#include "reference/places.h"
#include "reference/sum.h"

namespace anydnn::reference {

void evaluate(const Im2col& im2col, Pass pass, Evaluation& evaluation) {
  auto [input, output] = evaluation.first<2>();
  const int axes = im2col.window.rank();
  // Samples, channels, taps and positions.
  Dims columns{im2col.x[0], im2col.x[1]};
  for (const int64_t taps : im2col.window) columns.push_back(taps);
  for (int a = 0; a < axes; ++a) {
    const int64_t span = (im2col.window[a] - 1) * im2col.dilation[a] + 1;
    columns.push_back((im2col.x[a + 2] + 2 * im2col.padding[a] - span) / im2col.stride[a] + 1);
  }

  std::vector<Sum> sums(output.data.size());
  for (int64_t i = 0, count = columns.elements(); i < count; ++i) {
    const Dims place = place_of(i, columns);
    Dims pixel{place[0], place[1]};
    for (int a = 0; a < axes; ++a)
      pixel.push_back(place[2 + axes + a] * im2col.stride[a] - im2col.padding[a] +
                      place[2 + a] * im2col.dilation[a]);
    if (!lies_within(pixel, im2col.x)) continue;
    const int64_t j = index_of(pixel, im2col.x);
    sums[static_cast<size_t>(pass == Pass::forward ? i : j)] += input[pass == Pass::forward ? j : i];
  }
  for (size_t i = 0; i < sums.size(); ++i) evaluation.blend(sums[i].value(), output.data[i]);
}

}  // namespace anydnn::reference
