#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <gtest/gtest.h>

namespace anydnn::test {

// Whether the values are the expected ones, with NaN equal to NaN.
inline testing::AssertionResult holds(const std::vector<float>& values, const std::vector<float>& expected) {
  const auto same = [](float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); };
  if (std::ranges::equal(values, expected, same)) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "the values are " << testing::PrintToString(values);
}

}  // namespace anydnn::test
