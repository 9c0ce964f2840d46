// What batch normalization works out once for each channel, between its two passes over the tensor.
// T is the tensors' type and Real the wider one of the sums.
#pragma once

#include <cmath>

#include "math/moments.h"

namespace anydnn::math {

template <class Real>
constexpr Real inverse_deviation(Real variance, Real epsilon) {
  return 1 / std::sqrt(variance + epsilon);
}

// The sum of squares over `count` values, of which there may be none.
template <class Real>
constexpr Real variance(const Moments<Real>& moments, Real count) {
  // The sum is negative only when the squares of tiny deviations underflow.
  return moments.squares < 0 || count == 0 ? 0 : moments.squares / count;
}

// (x - center) * gain + shift, and never gain * x + constant, which would lose the signal under a large mean.
template <class T>
struct Normalizer {
  T center, gain, shift;
};

// What rounding the mean to T loses goes into the shift.
template <class T, class Real>
constexpr Normalizer<T> normalizer(Real mean, Real inv_std, T scale, T bias) {
  const Real gain = scale * inv_std;
  const auto center = static_cast<T>(mean);
  const Real correction = center == mean ? 0 : (center - mean) * gain;
  return {center, static_cast<T>(gain), static_cast<T>(bias + correction)};
}

// No values say nothing about the mean, and one says nothing about the spread.
template <class T, class Real>
constexpr void update_running(const Moments<Real>& batch, Real momentum, T& mean, T& unbiased_variance) {
  if (batch.count > 0) mean = static_cast<T>((1 - momentum) * mean + momentum * batch.mean);
  if (batch.count > 1) {
    unbiased_variance =
        static_cast<T>((1 - momentum) * unbiased_variance + momentum * variance(batch, batch.count - 1));
  }
}

// With g the gradient before the activation and d = x - mean, dx = gain * (g - mean_gradient - d * slope).
template <class T>
struct NormGradients {
  T dscale, dbias, mean_gradient, slope;
};

template <class T, class Real>
constexpr NormGradients<T> norm_gradients(Real count, Real sum_of_g, Real sum_of_gd, T inv_std) {
  if (count == 0) return {};
  const Real dscale = inv_std * sum_of_gd;
  return {static_cast<T>(dscale), static_cast<T>(sum_of_g), static_cast<T>(sum_of_g / count),
          static_cast<T>(inv_std * dscale / count)};
}

}  // namespace anydnn::math
