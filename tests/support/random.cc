#include "support/random.h"

#include <cstdlib>
#include <string>

namespace anydnn::test {

uint64_t first_seed() {
  const char* given = std::getenv("ANYDNN_TEST_SEED");
  return given != nullptr ? std::stoull(given) : 1;
}

}  // namespace anydnn::test
