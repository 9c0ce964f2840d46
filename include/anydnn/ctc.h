#pragma once

#include <cstdint>

#include "anydnn/arguments.h"
#include "anydnn/tensor.h"

namespace anydnn {

// Connectionist temporal classification: the loss of each sample is -log(probability of its labels).
// Labels and lengths are i32. The loss and its gradient are f64 for f64 data, and otherwise f32.
// If a sample has too few frames for its labels, its loss is infinite and its gradient 0.
struct Ctc {
  Dims x{};            // frames, batch, classes
  int64_t labels = 0;  // the most that a sample has
  int64_t blank = 0;
  bool probabilities = false;  // x holds those in place of logits
  bool zero_infinity = false;  // an infinite loss becomes 0
  DataType dtype = DataType::f32;

  bool operator==(const Ctc&) const = default;

  struct Forward {
    ConstTensor x{};
    ConstTensor labels{};  // [batch, labels]; those beyond a sample's length are not read
    ConstTensor label_lengths{}, lengths{};
    Tensor loss{};

    Arguments arguments() const { return {{x, labels, label_lengths, lengths, loss}}; }
  };

  // It needs no forward pass before it.
  struct Backward {
    ConstTensor x{}, labels{}, label_lengths{}, lengths{};
    Tensor loss{};        // optional
    ConstTensor dloss{};  // optional: ones
    Tensor dx{};          // with respect to the logits, whichever x holds; 0 beyond a sample's length
    double alpha = 1, beta = 0;

    Arguments arguments() const {
      return {{x, labels, label_lengths, lengths, loss, dloss, dx}, {alpha, beta}};
    }
  };
};

}  // namespace anydnn
