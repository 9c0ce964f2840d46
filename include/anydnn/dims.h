#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "anydnn/export.h"

namespace anydnn {

// One integer per axis: sizes, strides, padding. It never allocates.
class ANYDNN_API Dims {
 public:
  static constexpr int max_rank = 8;

  Dims() = default;
  Dims(std::initializer_list<int64_t> values) : Dims(std::span(values.begin(), values.size())) {}
  explicit Dims(std::span<const int64_t> values);

  static Dims filled(int rank, int64_t value);

  int rank() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  // The product of the values. Throws if it overflows.
  int64_t elements() const;

  int64_t operator[](int axis) const { return values_[static_cast<size_t>(axis)]; }
  int64_t& operator[](int axis) { return values_[static_cast<size_t>(axis)]; }
  const int64_t* begin() const { return values_.data(); }
  const int64_t* end() const { return values_.data() + rank_; }
  void push_back(int64_t value);

  bool operator==(const Dims&) const = default;

 private:
  std::array<int64_t, max_rank> values_{};
  int rank_ = 0;
};

// "8x64x56x56"
ANYDNN_API std::string to_string(const Dims& dims);

}  // namespace anydnn
