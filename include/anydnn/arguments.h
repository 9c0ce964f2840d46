// The arguments of a call, in the one form that every operation shares.
//
// Most programs never name these types: each operation has a struct per pass, such as Conv::Forward, that
// turns into them. They are for code that handles any problem, such as language bindings and test drivers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "anydnn/export.h"
#include "anydnn/tensor.h"

namespace anydnn {

enum class Pass {
  forward,    // as in training
  inference,  // forward with prepared weights, or with given statistics
  backward,
  backward_data,
  backward_filter,
  backward_bias,
  backward_parameters,
  statistics,
  merge,
};

ANYDNN_API std::string_view to_string(Pass pass);

enum class Access {
  read,
  prepared,  // weights: give them to Plan::prepare(), and its result to the call
  write,
  blend,   // written as alpha * result + beta * itself, and not read when beta is 0
  update,  // read and written
};

// A tensor that a problem takes or gives.
struct Operand {
  std::string_view name;
  Dims dims;
  DataType dtype = DataType::f32;
  Layout layout = Layout::nchw;  // of a flat buffer given for it
  Access access = Access::read;
  bool optional = false;
  std::string_view may_replace{};  // the input whose very elements this output may overwrite
  std::string_view needs{};        // an optional operand that must be present if this one is
  std::string_view may_also_replace{};

  bool is_output() const { return access != Access::read && access != Access::prepared; }
};

// A private copy of a layer's weights, in the form that a plan reads fastest. Copies share the memory.
class PreparedWeights {
 public:
  size_t size_in_bytes() const { return bytes_; }

 private:
  friend class Plan;
  std::shared_ptr<void> memory_;
  std::shared_ptr<const std::string> format_;
  size_t bytes_ = 0;
  size_t norm_offset_ = 0;  // 0 if no norm is folded in
};

struct Scalars {
  double alpha = 1;
  double beta = 0;
  double momentum = 0.1;  // the weight of the new value in running statistics
  double z_scale = 1;     // of what a convolution adds, which is not read if this is 0; and of Combine's b
  uint64_t seed = 0, step = 0;  // of random numbers
};

struct Arguments {
  static constexpr size_t max_operands = 16;

  // In the order of Plan::operands(). Those that it marks as outputs must be writable.
  std::array<ConstTensor, max_operands> tensors{};
  Scalars scalars{};
  const PreparedWeights* prepared = nullptr;
};

}  // namespace anydnn
