#include "anydnn/dims.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.h"

namespace anydnn {

Dims::Dims(std::span<const int64_t> values) {
  for (const int64_t value : values) push_back(value);
}

Dims Dims::filled(int rank, int64_t value) {
  Dims dims;
  for (int axis = 0; axis < rank; ++axis) dims.push_back(value);
  return dims;
}

int64_t Dims::elements() const {
  if (std::ranges::find(*this, 0) != end()) return 0;
  int64_t product = 1;
  for (const int64_t value : *this) {
    if (__builtin_mul_overflow(product, value, &product)) reject("the size of {} overflows 64 bits.", *this);
  }
  return product;
}

void Dims::push_back(int64_t value) {
  if (rank_ == max_rank) reject("a tensor has at most {} dimensions, but {} goes on.", max_rank, *this);
  (*this)[rank_++] = value;
}

std::string to_string(const Dims& dims) {
  return fmt::format("{}", fmt::join(dims.begin(), dims.end(), "x"));
}

}  // namespace anydnn
