// Means and variances in one pass, without cancellation (Chan, Golub and LeVeque, 1979).
//
// The mean square less the squared mean loses everything when the mean dwarfs the spread. So a short block of
// values is summed as deviations from a nearby pivot, and blocks are merged by their means.
#pragma once

namespace anydnn::math {

// Without initializers, which a GPU's shared memory forbids. Moments{} is empty.
template <class Real>
struct Moments {
  Real count, mean;
  Real squares;  // the sum of squared deviations from the mean
};

// From the sums of x - pivot and of its square. If the pivot is one of the values, at most log2(count) bits
// cancel, and equal values give exactly zero.
template <class Real>
constexpr Moments<Real> moments_about(Real pivot, Real count, Real sum, Real sum_of_squares) {
  const Real shift = sum * (1 / count);
  return {count, pivot + shift, sum_of_squares - sum * shift};
}

// Those of the same values, if their mean is taken to be 0.
template <class Real>
constexpr Moments<Real> about_zero(const Moments<Real>& moments) {
  return {moments.count, 0, moments.squares + moments.count * moments.mean * moments.mean};
}

// `a` may be empty, but not `b`.
template <class Real>
constexpr Moments<Real> merge(const Moments<Real>& a, const Moments<Real>& b) {
  const Real count = a.count + b.count, gap = b.mean - a.mean;
  const Real shift = gap * (b.count / count);
  return {count, a.mean + shift, a.squares + b.squares + gap * (shift * a.count)};
}

}  // namespace anydnn::math
