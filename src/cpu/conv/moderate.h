#pragma once

namespace anydnn::cpu {

// Whether a largest magnitude is 0, or from 2^-`small` to 2^40; in f64 the exponents are ten times those.
// If two factors' `small` add up to 90, the transforms neither overflow nor flush what a direct sum would
// keep.
template <int small, class T>
bool is_moderate(T largest) {
  constexpr auto power_of_two = [](int exponent) {
    T power = 1;
    for (int i = 0; i < exponent * (sizeof(T) == sizeof(float) ? 1 : 10); ++i) power *= 2;
    return power;
  };
  constexpr T least = 1 / power_of_two(small), most = power_of_two(40);
  return largest == 0 || (largest >= least && largest <= most);
}

}  // namespace anydnn::cpu
