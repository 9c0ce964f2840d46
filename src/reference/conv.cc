// Each output of each pass is one sum, written from the definition.

#include <array>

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

class Formula {
 public:
  explicit Formula(const Conv& conv)
      : axes_(conv.x.rank() - 2),
        batch_(conv.x[0]),
        channels_(conv.x[1]),
        filters_(conv.w[0]),
        group_channels_(conv.w[1]),
        group_filters_(conv.w[0] / conv.groups),
        image_(last_axes(conv.x, axes_, 1)),
        window_(last_axes(conv.w, axes_, 1)),
        stride_(last_axes(conv.stride, axes_, 1)),
        padding_(last_axes(conv.padding, axes_, 0)),
        dilation_(last_axes(conv.dilation, axes_, 1)),
        output_(last_axes(output_dims(conv), axes_, 1)),
        pixels_(volume(image_)),
        taps_(volume(window_)),
        outputs_(volume(output_)) {}

  double y(int64_t index, const Values& x, const Values& w, const Values& bias) const {
    const int64_t n = index / outputs_ / filters_, k = index / outputs_ % filters_;
    const int64_t first_plane = n * channels_ + k / group_filters_ * group_channels_;
    Sum sum;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t pixel = pixel_under(unravel(index % outputs_, output_), unravel(tap, window_));
      for (int64_t c = 0; c < group_channels_; ++c) {
        sum += (pixel < 0 ? 0 : x[(first_plane + c) * pixels_ + pixel]) *
               w[(k * group_channels_ + c) * taps_ + tap];
      }
    }
    if (bias.present()) sum += bias[k];
    return sum.value();
  }

  double dx(int64_t index, const Values& dy, const Values& w) const {
    const int64_t n = index / pixels_ / channels_, channel = index / pixels_ % channels_;
    const int64_t first_filter = channel / group_channels_ * group_filters_, c = channel % group_channels_;
    Sum sum;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t output = output_over(unravel(index % pixels_, image_), unravel(tap, window_));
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
    const Point tap = unravel(index % taps_, window_);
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

  double dbias(int64_t k, const Values& dy) const {
    Sum sum;
    for (int64_t n = 0; n < batch_; ++n) {
      for (int64_t output = 0; output < outputs_; ++output) sum += dy[(n * filters_ + k) * outputs_ + output];
    }
    return sum.value();
  }

 private:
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
  int64_t batch_, channels_, filters_, group_channels_, group_filters_;
  Point image_, window_, stride_, padding_, dilation_, output_;
  int64_t pixels_, taps_, outputs_;
};

}  // namespace

void evaluate(const Conv& conv, Pass pass, Evaluation& evaluation) {
  const Formula formula(conv);
  const std::vector<Values>& in = evaluation.operands;
  const auto result = [&](int64_t index) {
    if (pass == Pass::backward_data) return formula.dx(index, in[0], in[1]);
    if (pass == Pass::backward_filter) return formula.dw(index, in[0], in[1]);
    if (pass == Pass::backward_bias) return formula.dbias(index, in[0]);
    return formula.y(index, in[0], in[1], in[2]);
  };
  Values& output = evaluation.operands.back();
  for (int64_t index = 0; index < std::ssize(output.data); index += evaluation.sample_step) {
    evaluation.blend(result(index), output[index]);
  }
}

}  // namespace anydnn::reference
