#include "spot_check.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "check/values.h"

namespace anydnn::bench {
namespace {

constexpr double terms_in_all = 3e5, fewest_samples = 16, most_samples = 1024;

double promised_error(DataType dtype) {
  if (dtype == DataType::bf16) return 0x1p-8;  // one rounding
  if (dtype == DataType::f16) return 0x1p-11;
  return dtype == DataType::f64 ? 1e-13 : 1e-5;
}

// A view that is narrowed axis by axis.
class Slice {
 public:
  explicit Slice(const Tensor& tensor)
      : tensor_(tensor), dims_(Dims::filled(tensor.dims().rank(), 1)), strides_(tensor.strides()) {}

  Slice& keep(int axis, int64_t first, int64_t count = 1, int64_t step = 1) {
    offset_ += first * strides_[axis];
    dims_[axis] = count;
    strides_[axis] *= step;
    return *this;
  }

  // `places` are evenly spaced.
  void keep(int axis, const std::vector<int64_t>& places) {
    keep(axis, places.empty() ? 0 : places[0], std::ssize(places),
         places.size() > 1 ? places[1] - places[0] : 1);
  }

  Tensor view() const {
    const auto element_size = static_cast<int64_t>(size_of(tensor_.dtype()));
    return {tensor_.data<std::byte>() + offset_ * element_size, tensor_.dtype(), dims_, strides_};
  }

 private:
  Tensor tensor_;
  Dims dims_, strides_;
  int64_t offset_ = 0;
};

// The operand with this name, or its gradient.
Tensor tensor_named(const Job& job, const std::string& name) {
  for (size_t i = 0; i < job.operands.size(); ++i) {
    if (job.operands[i].name == name || job.operands[i].name == "d" + name) return job.arrays[i];
  }
  return {};
}

// Every pass sums over the same triples of an input, a weight and an output, with one of the three fixed.
// Returns the other two, for the element of the pass's result at `place`.
std::pair<Slice, Slice> factors(const Job& job, const Dims& place) {
  const Conv& conv = std::get<Conv>(job.problem.operation);
  const Pass pass = job.problem.pass;
  const Tensor whole_y = tensor_named(job, "y");
  Slice x(tensor_named(job, "x")), w(tensor_named(job, "w")), y(whole_y);

  for (int axis = 2; axis < place.rank(); ++axis) {
    const int64_t stride = conv.stride[axis - 2], dilation = conv.dilation[axis - 2];
    const int64_t padding = conv.padding[axis - 2], fixed = place[axis], length = whole_y.dims()[axis];
    std::vector<int64_t> pixels, taps, outputs;
    for (int64_t i = 0; i < (pass == Pass::backward_filter ? length : conv.w[axis]); ++i) {
      const int64_t tap = pass == Pass::backward_filter ? fixed : i;
      int64_t output = pass == Pass::backward_filter ? i : fixed;
      if (pass == Pass::backward_data) output = (fixed + padding - tap * dilation) / stride;
      const int64_t pixel = output * stride - padding + tap * dilation;
      if (pixel < 0 || pixel >= conv.x[axis] || output < 0 || output >= length) continue;
      if (pass == Pass::backward_data && pixel != fixed) continue;
      pixels.push_back(pixel);
      taps.push_back(tap);
      outputs.push_back(output);
    }
    x.keep(axis, pixels);
    w.keep(axis, taps);
    y.keep(axis, outputs);
  }

  const int64_t channels = conv.w[1], filters = conv.w[0] / conv.groups;  // in one group
  if (pass == Pass::backward_data) {
    const int64_t first_filter = place[1] / channels * filters;
    return {y.keep(0, place[0]).keep(1, first_filter, filters),
            w.keep(0, first_filter, filters).keep(1, place[1] % channels)};
  }
  if (pass == Pass::backward_filter) {
    return {x.keep(0, 0, conv.x[0]).keep(1, place[0] / filters * channels + place[1]),
            y.keep(0, 0, conv.x[0]).keep(1, place[0])};
  }
  return {x.keep(0, place[0]).keep(1, place[1] / filters * channels, channels),
          w.keep(0, place[1]).keep(1, 0, channels)};
}

}  // namespace

SpotCheck::SpotCheck(const Job& job, bool zero_mean) : bound_(promised_error(job.operands.back().dtype)) {
  const Tensor result = job.arrays.back(), bias = tensor_named(job, "bias");
  if (result.dims().elements() == 0) return;
  const double terms_each = flops(job.problem) / 2 / static_cast<double>(result.dims().elements());
  const auto count = static_cast<size_t>(std::clamp(terms_in_all / terms_each, fewest_samples, most_samples));

  std::mt19937_64 engine(1);
  double squares = 0;
  while (samples_.size() < count) {
    Dims place = result.dims();
    Slice output(result);
    for (int axis = 0; axis < place.rank(); ++axis) {
      // The last output is always among them, since partial tiles end there.
      const auto drawn = static_cast<int64_t>(engine() % static_cast<uint64_t>(place[axis]));
      place[axis] = samples_.empty() ? place[axis] - 1 : drawn;
      output.keep(axis, place[axis]);
    }

    const auto [left_slice, right_slice] = factors(job, place);
    const reference::Values left = check::read_values(left_slice.view());
    const reference::Values right = check::read_values(right_slice.view());
    long double sum = bias.present() ? check::read_values(Slice(bias).keep(0, place[1]).view())[0] : 0;
    double sum_of_magnitudes = 0, sum_of_squares = 0;
    for (int64_t i = 0; i < std::ssize(left.data); ++i) {
      const double term = left[i] * right[i];
      sum += term;
      sum_of_magnitudes += std::abs(term);
      sum_of_squares += term * term;
    }
    const auto expected = static_cast<double>(sum);
    samples_.push_back({output.view(), expected});
    // A few outputs can all be small by chance, so none counts as less than its terms would make on average.
    squares += std::max(expected * expected, zero_mean ? sum_of_squares : std::pow(sum_of_magnitudes, 2));
  }
  scale_ = std::sqrt(squares);
}

void SpotCheck::spoil() const {
  for (const Sample& sample : samples_) {
    check::write_values({sample.output.dims(), {std::numeric_limits<double>::quiet_NaN()}}, sample.output);
  }
}

check::Verdict SpotCheck::verdict() const {
  double squares = 0;
  for (const Sample& sample : samples_) {
    squares += std::pow(check::read_values(sample.output)[0] - sample.expected, 2);
  }
  return {.operand = {}, .error = squares == 0 ? 0 : std::sqrt(squares) / scale_, .bound = bound_};
}

}  // namespace anydnn::bench
