#pragma once

#include <string_view>

#include <gtest/gtest.h>

namespace anydnn::test {

// Whether the reference's backward pass agrees with finite differences of its forward pass, on an operation
// in text form. Operands pair up by name: x with dx, scale with dscale.
testing::AssertionResult matches_finite_differences(std::string_view operation);

}  // namespace anydnn::test
