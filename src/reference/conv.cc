// Each output of each pass is one sum, written from the definition.

#include <array>

#include "reference/activation.h"
#include "reference/reference.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

using Point = std::array<int64_t, 3>;

// The last `axes` values of `dims`, after as many `missing` ones as make three.
Point last_axes(const Dims& dims, int axes, int64_t missing) {
  Point point{missing, missing, missing};
  std::copy(dims.end() - axes, dims.end(), point.end() - axes);
  return point;
}

int64_t volume(const Point& sizes) { return sizes[0] * sizes[1] * sizes[2]; }

Point unravel(int64_t index, const Point& sizes) {
  return {index / (sizes[1] * sizes[2]), index / sizes[2] % sizes[1], index % sizes[2]};
}

// The point's row-major index, or -1 if it lies outside.
int64_t ravel(const Point& point, const Point& sizes) {
  for (size_t axis = 0; axis < 3; ++axis) {
    if (point[axis] < 0 || point[axis] >= sizes[axis]) return -1;
  }
  return (point[0] * sizes[1] + point[1]) * sizes[2] + point[2];
}

// Of the convolution from `x` to `y`. A transposed one has them the other way round.
class Formula {
 public:
  Formula(const Conv& conv, const Dims& x, const Dims& y)
      : axes_(x.rank() - 2),
        reverses_(conv.mode == ConvMode::convolution),
        batch_(x[0]),
        channels_(x[1]),
        filters_(conv.w[0]),
        group_channels_(conv.w[1]),
        group_filters_(conv.w[0] / conv.groups),
        image_(last_axes(x, axes_, 1)),
        window_(last_axes(conv.w, axes_, 1)),
        stride_(last_axes(conv.stride, axes_, 1)),
        padding_(last_axes(conv.padding, axes_, 0)),
        dilation_(last_axes(conv.dilation, axes_, 1)),
        output_(last_axes(y, axes_, 1)),
        pixels_(volume(image_)),
        taps_(volume(window_)),
        outputs_(volume(output_)) {}

  double y(int64_t index, const Values& x, const Values& w) const {
    const int64_t n = index / outputs_ / filters_, k = index / outputs_ % filters_;
    const int64_t first_plane = n * channels_ + k / group_filters_ * group_channels_;
    Sum sum;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t pixel = pixel_under(unravel(index % outputs_, output_), place_of(tap));
      for (int64_t c = 0; c < group_channels_; ++c) {
        sum += (pixel < 0 ? 0 : x[(first_plane + c) * pixels_ + pixel]) *
               w[(k * group_channels_ + c) * taps_ + tap];
      }
    }
    return sum.value();
  }

  double dx(int64_t index, const Values& dy, const Values& w) const {
    const int64_t n = index / pixels_ / channels_, channel = index / pixels_ % channels_;
    const int64_t first_filter = channel / group_channels_ * group_filters_, c = channel % group_channels_;
    Sum sum;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t output = output_over(unravel(index % pixels_, image_), place_of(tap));
      if (output < 0) continue;
      for (int64_t k = first_filter; k < first_filter + group_filters_; ++k) {
        sum += dy[(n * filters_ + k) * outputs_ + output] * w[(k * group_channels_ + c) * taps_ + tap];
      }
    }
    return sum.value();
  }

  double dw(int64_t index, const Values& x, const Values& dy) const {
    const int64_t k = index / taps_ / group_channels_;
    const int64_t channel = k / group_filters_ * group_channels_ + index / taps_ % group_channels_;
    const Point tap = place_of(index % taps_);
    Sum sum;
    for (int64_t output = 0; output < outputs_ && batch_ > 0; ++output) {
      const int64_t pixel = pixel_under(unravel(output, output_), tap);
      for (int64_t n = 0; n < batch_; ++n) {
        sum += (pixel < 0 ? 0 : x[(n * channels_ + channel) * pixels_ + pixel]) *
               dy[(n * filters_ + k) * outputs_ + output];
      }
    }
    return sum.value();
  }

 private:
  // Where in the window a stored tap lies.
  Point place_of(int64_t tap) const { return unravel(reverses_ ? taps_ - 1 - tap : tap, window_); }

  // The pixel that a tap reads for an output, or -1 for padding.
  int64_t pixel_under(const Point& output, const Point& tap) const {
    Point pixel{};
    for (size_t a = 0; a < 3; ++a) pixel[a] = output[a] * stride_[a] - padding_[a] + tap[a] * dilation_[a];
    return ravel(pixel, image_);
  }

  // The output for which a tap reads a pixel, or -1 if there is none.
  int64_t output_over(const Point& pixel, const Point& tap) const {
    Point output{};
    for (size_t a = 0; a < 3; ++a) {
      const int64_t distance = pixel[a] + padding_[a] - tap[a] * dilation_[a];
      if (distance % stride_[a] != 0) return -1;
      output[a] = distance / stride_[a];
    }
    return ravel(output, output_);
  }

  int axes_;
  bool reverses_;
  int64_t batch_, channels_, filters_, group_channels_, group_filters_;
  Point image_, window_, stride_, padding_, dilation_, output_;
  int64_t pixels_, taps_, outputs_;
};

int64_t pixels_of(const Dims& image) { return volume(last_axes(image, image.rank() - 2, 1)); }

double dbias(int64_t k, const Values& dy) {
  const int64_t pixels = pixels_of(dy.dims);
  Sum sum;
  for (int64_t n = 0; n < dy.dims[0]; ++n) {
    for (int64_t pixel = 0; pixel < pixels; ++pixel) sum += dy[(n * dy.dims[1] + k) * pixels + pixel];
  }
  return sum.value();
}

void finish_forward(const Conv& conv, double sum, int64_t index, Evaluation& evaluation) {
  auto [x, w, bias, z, y] = evaluation.first<5>();
  double& value = y[index];
  evaluation.blend(sum, value);
  if (bias.present()) value += bias[index / pixels_of(y.dims) % y.dims[1]];
  if (z.present() && evaluation.scalars.z_scale != 0) value += evaluation.scalars.z_scale * z[index];
  value = Function{conv.activation, conv.coefficient}(value);
}

}  // namespace

void evaluate(const Conv& conv, Pass pass, Evaluation& evaluation) {
  const Dims y = output_dims(conv);
  const Formula formula = conv.transposed ? Formula(conv, y, conv.x) : Formula(conv, conv.x, y);
  const Values &first = evaluation.operands[0], &second = evaluation.operands[1];
  const auto result = [&](int64_t index) {
    if (pass == Pass::backward_bias) return dbias(index, first);
    if (pass == Pass::backward_filter)
      return conv.transposed ? formula.dw(index, second, first) : formula.dw(index, first, second);
    const bool spreads = (pass == Pass::backward_data) != conv.transposed;
    return spreads ? formula.dx(index, first, second) : formula.y(index, first, second);
  };
  Values& output = evaluation.operands.back();
  for (int64_t index = 0; index < std::ssize(output.data); index += evaluation.sample_step) {
    if (pass == Pass::forward || pass == Pass::inference) {
      finish_forward(conv, result(index), index, evaluation);
    } else {
      evaluation.blend(result(index), output[index]);
    }
  }
}

}  // namespace anydnn::reference
