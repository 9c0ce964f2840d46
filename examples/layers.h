// Layers for Network::add(), which supplies the first two arguments of each constructor.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <anydnn/anydnn.h>

#include "network.h"

namespace anydnn::examples {

enum class Bias { without, with };

// A square convolution of odd size that keeps the size of the image. On a 1x1 image it is a linear layer.
class Convolution final : public Layer {
 public:
  Convolution(Network& net, const PlanOptions& options, Signal& x, int64_t filters, int64_t size,
              Bias bias = Bias::without);

  void forward() override;
  void backward() override;
  void freeze() override;
  void infer() override;

 private:
  ConstTensor bias() const { return bias_ != nullptr ? ConstTensor(bias_->value) : ConstTensor(); }

  Conv conv_;
  Signal &x_, &y_;
  Parameter& w_;
  Parameter* bias_;
  PreparedWeights prepared_;
  PlanFor<Conv::Forward> forward_;
  PlanFor<Conv::Inference> inference_;
  PlanFor<Conv::BackwardFilter> backward_filter_;
  std::optional<PlanFor<Conv::BackwardData>> backward_data_;
  std::optional<PlanFor<Conv::BackwardBias>> backward_bias_;
};

// relu(norm(x)), or relu(norm(x) + shortcut), as one fused operation.
// No later layer may read the shortcut, since this one overwrites its gradient.
class NormRelu final : public Layer {
 public:
  NormRelu(Network& net, const PlanOptions& options, Signal& x, Signal* shortcut = nullptr);

  void forward() override;
  void backward() override;
  void infer() override;

 private:
  ConstTensor z() const { return shortcut_ != nullptr ? ConstTensor(shortcut_->value) : ConstTensor(); }

  Signal &x_, &y_;
  Signal* shortcut_;
  Norm norm_;
  Parameter &scale_, &bias_;
  Array running_mean_, running_variance_, saved_mean_, saved_inv_std_;
  PlanFor<Norm::Forward> forward_;
  PlanFor<Norm::Inference> inference_;
  PlanFor<Norm::Backward> backward_;
};

// Pooling over square windows that do not overlap.
class Pooling final : public Layer {
 public:
  Pooling(Network& net, const PlanOptions& options, Signal& x, PoolKind kind, int64_t window);

  void forward() override;
  void backward() override;

 private:
  Pool pool_;
  Signal &x_, &y_;
  PlanFor<Pool::Forward> forward_;
  PlanFor<Pool::Backward> backward_;
};

// The mean cross-entropy of softmax(logits). It comes after the network, and starts its backward pass.
class CrossEntropy {
 public:
  CrossEntropy(const Context& context, Signal& logits);

  // Writes the gradient of the logits, and returns the loss. Each sample has a row of `targets`.
  double backward(const std::vector<float>& targets);

 private:
  Context context_;
  Signal& logits_;
  Array probabilities_;
  PlanFor<Softmax::Forward> softmax_;
  PlanFor<Activation::Forward> blend_;
};

}  // namespace anydnn::examples
