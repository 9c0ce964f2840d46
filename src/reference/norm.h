#pragma once

#include <cstdint>
#include <vector>

#include "reference/reference.h"

namespace anydnn::reference {

// Which mean and which scale each element of x has, and whether it counts at all.
class NormIndices {
 public:
  NormIndices(const Norm& norm, const Values& lengths);

  int64_t statistic(int64_t i) const { return statistics_[static_cast<size_t>(i)]; }
  int64_t parameter(int64_t i) const { return parameters_[static_cast<size_t>(i)]; }
  bool counts(int64_t i) const { return is_padding_.empty() || !is_padding_[static_cast<size_t>(i)]; }

 private:
  std::vector<int64_t> statistics_, parameters_;
  std::vector<bool> is_padding_;
};

}  // namespace anydnn::reference
