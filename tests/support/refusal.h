#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include <gtest/gtest.h>

#include "anydnn/error.h"

namespace anydnn::test {

// Whether `action` throws an Error with this code and each of the phrases in its message.
testing::AssertionResult is_refused(const std::function<void()>& action,
                                    std::initializer_list<std::string_view> phrases,
                                    ErrorCode code = ErrorCode::bad_argument);

}  // namespace anydnn::test
