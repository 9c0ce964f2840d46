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

Layout random_layout(Random& random);
DataType random_dtype(Random& random);
int64_t random_batch(Random& random);
Dims random_image(Random& random, int64_t axes);
ActivationKind random_activation_kind(Random& random);

// With only the fields that the pass and the tested device take.
Conv random_conv(Random& random, Pass pass);
Norm random_norm(Random& random, Pass pass);
Matmul random_matmul(Random& random);
Activation random_activation(Random& random);
Pool random_pool(Random& random);
Softmax random_softmax(Random& random);
Dropout random_dropout(Random& random);
LocalNorm random_local_norm(Random& random);
Fill random_fill(Random& random);
Transform random_transform(Random& random);
Combine random_combine(Random& random);
Reduce random_reduce(Random& random);
Ctc random_ctc(Random& random);
AffineGrid random_affine_grid(Random& random);
GridSample random_grid_sample(Random& random);
Im2col random_im2col(Random& random);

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

// Each pass of each alternative of Operation that the tested device has.
std::vector<Kind> all_kinds();

}  // namespace anydnn::test

// Runs the tests of `Suite`, a testing::TestWithParam<Kind>, on every pass of every operation.
#define ANYDNN_TEST_ALL_KINDS(Suite)                                                \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::anydnn::test::all_kinds()), \
                           testing::PrintToStringParamName())
