#pragma once

#include <string_view>

#include <gtest/gtest.h>

namespace anydnn::test {

// A row of a table of awkward sizes.
struct Case {
  std::string_view why, text;
};

// Holds each pass of an operation in text form to the reference, in both layouts and three data types: dense,
// blended in place, and with operands whose strides differ.
testing::AssertionResult every_form_matches_reference(std::string_view operation);

}  // namespace anydnn::test
