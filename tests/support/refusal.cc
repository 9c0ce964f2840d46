#include "support/refusal.h"

namespace anydnn::test {

testing::AssertionResult is_refused(const std::function<void()>& action,
                                    std::initializer_list<std::string_view> phrases, ErrorCode code) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (error.code() != code) {
      return testing::AssertionFailure() << "the code is " << to_string(error.code()) << ": " << message;
    }
    for (const std::string_view phrase : phrases) {
      if (message.find(phrase) == std::string_view::npos) {
        return testing::AssertionFailure() << "'" << phrase << "' is not in: " << message;
      }
    }
    return testing::AssertionSuccess() << "refused: " << message;
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace anydnn::test
