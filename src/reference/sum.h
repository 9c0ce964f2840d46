#pragma once

#include <cmath>

namespace anydnn::reference {

// A compensated sum (Neumaier's), so that the oracle stays better than the f64 kernels that it judges.
class Sum {
 public:
  void operator+=(double term) {
    const double next = total_ + term;
    lost_ += std::abs(total_) >= std::abs(term) ? (total_ - next) + term : (term - next) + total_;
    total_ = next;
  }

  double value() const { return std::isfinite(total_) ? total_ + lost_ : total_; }

 private:
  double total_ = 0;
  double lost_ = 0;
};

}  // namespace anydnn::reference
