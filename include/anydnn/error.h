#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "anydnn/export.h"

namespace anydnn {

enum class ErrorCode {
  bad_argument,   // the request makes no sense
  not_supported,  // it makes sense, but no algorithm or device here can do it
  out_of_memory,
  device_failure,  // the GPU or its driver reported an error
};

ANYDNN_API std::string_view to_string(ErrorCode code);

// What every anydnn function throws: a code for programs and a sentence for people.
class ANYDNN_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace anydnn
