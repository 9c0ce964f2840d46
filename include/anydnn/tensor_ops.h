// Arithmetic on whole tensors of 1 to 8 dimensions. An input is broadcast along the axes where it has size 1.
#pragma once

#include <optional>
#include <string_view>

#include "anydnn/arguments.h"
#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

// y = alpha + beta * y, which sets a tensor or scales it.
struct Fill {
  Dims y{};
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Fill&) const = default;

  struct Forward {
    Tensor y{};
    double alpha = 0, beta = 0;

    Arguments arguments() const { return {{y}, {alpha, beta}}; }
  };
};

// y = alpha * x + beta * y, which adds a tensor such as a bias, or changes its layout or type.
struct Transform {
  Dims x{};
  Dims y{};  // empty means like x
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;
  std::optional<Layout> y_layout{};  // by default those of x
  std::optional<DataType> y_dtype{};

  bool operator==(const Transform&) const = default;

  struct Forward {
    ConstTensor x{};
    Tensor y{};  // may be x
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, y}, {alpha, beta}}; }
  };
};

enum class CombineKind {
  add,
  multiply,
  min,  // NaN wins
  max,
  sqrt,        // of a alone
  complement,  // 1 - a
};

ANYDNN_API std::string_view to_string(CombineKind kind);

// c = kind(alpha * a, b_scale * b) + beta * c
struct Combine {
  Dims a{};
  Dims b{};  // empty means like a
  CombineKind kind = CombineKind::add;
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Combine&) const = default;

  struct Forward {
    ConstTensor a{}, b{};
    Tensor c{};  // may be a, b or both
    double alpha = 1, b_scale = 1, beta = 0;

    Arguments arguments() const { return {{a, b, c}, {.alpha = alpha, .beta = beta, .z_scale = b_scale}}; }
  };
};

enum class ReduceKind {
  sum,
  product,
  min,  // NaN wins
  max,
  max_abs,
  mean,
  norm1,
  norm2,
  product_of_nonzeros,
};

ANYDNN_API std::string_view to_string(ReduceKind kind);

// y = alpha * kind(x) + beta * y, over the axes where y has size 1.
struct Reduce {
  Dims x{}, y{};
  ReduceKind kind = ReduceKind::sum;
  bool indices = false;  // for min, max and max_abs
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const Reduce&) const = default;

  struct Forward {
    ConstTensor x{};
    Tensor y{};
    Tensor indices{};  // i32, like y: where the first winner is, counting the reduced axes in row-major order
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, y, indices}, {alpha, beta}}; }
  };
};

}  // namespace anydnn
