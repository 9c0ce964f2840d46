#include "support/random.h"

#include <cstdlib>
#include <string>

#include <gtest/gtest.h>

namespace anydnn::test {
namespace {

uint64_t from_environment(const char* name, uint64_t usual) {
  const char* given = std::getenv(name);
  return given != nullptr ? std::stoull(given) : usual;
}

}  // namespace

uint64_t first_seed() { return from_environment("ANYDNN_TEST_SEED", 1); }

void for_each_seed(uint64_t rounds, const std::function<void(Random&)>& round) {
  const uint64_t end = first_seed() + from_environment("ANYDNN_TEST_ROUNDS", rounds);
  for (uint64_t seed = first_seed(); seed < end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("ANYDNN_TEST_SEED=" + std::to_string(seed));
    Random random(seed);
    EXPECT_NO_THROW(round(random));
  }
}

}  // namespace anydnn::test
