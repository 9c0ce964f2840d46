#pragma once

#include <cmath>
#include <cstddef>

#include <gtest/gtest.h>

namespace anydnn::test {

// Whether there are values, and each is within `tolerance` of `expected`.
testing::AssertionResult all_near(const auto& values, double expected, double tolerance = 0) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == expected || std::abs(values[i] - expected) <= tolerance) continue;
    return testing::AssertionFailure() << "value " << i << " is " << values[i] << ", not " << expected;
  }
  return testing::AssertionResult(!values.empty());
}

}  // namespace anydnn::test
