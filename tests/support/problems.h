// Seeded random problems: small, valid, and awkward in every parameter at once.
#pragma once

#include <ostream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "anydnn/problem.h"
#include "support/random.h"
#include "support/tester.h"

namespace anydnn::test {

// With only the fields that the pass and the tested device take.
Conv random_conv(Random& random, Pass pass);
Matmul random_matmul(Random& random);
Norm random_norm(Random& random);
Activation random_activation(Random& random);
Pool random_pool(Random& random);
Softmax random_softmax(Random& random);

// Scalars, strides, optional operands, threads and a workspace limit.
Trial random_trial(Random& random);

// One pass of one operation, as the parameter of a test.
struct Kind {
  Problem blank;

  Problem draw(Random& random) const;
  // Fixed ones with enough work to share among threads.
  std::vector<Problem> large_problems() const;
  // "conv_backward_data"
  std::string name() const;

  friend std::ostream& operator<<(std::ostream& stream, const Kind& kind) { return stream << kind.name(); }
};

// Each pass of each alternative of Operation.
std::vector<Kind> all_kinds();

}  // namespace anydnn::test

// Runs the tests of `Suite`, a testing::TestWithParam<Kind>, on every pass of every operation.
#define ANYDNN_TEST_ALL_KINDS(Suite)                                                \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::anydnn::test::all_kinds()), \
                           testing::PrintToStringParamName())
