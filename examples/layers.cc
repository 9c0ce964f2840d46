#include "layers.h"

#include <cmath>
#include <stdexcept>

namespace anydnn::examples {
namespace {

// The usual bound on initial weights: 1 / sqrt(fan-in).
float initial_spread(const Dims& w) { return 1 / std::sqrt(static_cast<float>(w[1] * w[2] * w[3])); }

}  // namespace

Convolution::Convolution(Network& net, const PlanOptions& options, Signal& x, int64_t filters, int64_t size,
                         Bias bias)
    : conv_{.x = x.dims(), .w = {filters, x.dims()[1], size, size}, .padding = {size / 2}, .layout = layout},
      x_(x),
      y_(net.make_signal(output_dims(conv_))),
      w_(net.make_parameter(conv_.w, 0, initial_spread(conv_.w))),
      bias_(bias == Bias::with ? &net.make_parameter({filters}, 0) : nullptr),
      forward_(plan_forward(net.context(), conv_, options)),
      inference_(plan_inference(net.context(), conv_, options)),
      backward_filter_(plan_backward_filter(net.context(), conv_, options)) {
  if (x.gradient.present()) backward_data_ = plan_backward_data(net.context(), conv_, options);
  if (bias_ != nullptr) backward_bias_ = plan_backward_bias(net.context(), conv_, options);
}

void Convolution::forward() { forward_.run({.x = x_.value, .w = w_.value, .bias = bias(), .y = y_.value}); }

void Convolution::backward() {
  const Array& dy = y_.gradient;
  backward_filter_.run({.x = x_.value, .dy = dy, .dw = w_.gradient});
  if (backward_bias_) backward_bias_->run({.dy = dy, .dbias = bias_->gradient});
  if (backward_data_)
    backward_data_->run({.dy = dy, .w = w_.value, .dx = x_.gradient, .beta = x_.next_beta()});
}

void Convolution::freeze() { prepared_ = inference_.prepare(w_.value); }

void Convolution::infer() { inference_.run({.x = x_.value, .w = prepared_, .bias = bias(), .y = y_.value}); }

NormRelu::NormRelu(Network& net, const PlanOptions& options, Signal& x, Signal* shortcut)
    : x_(x),
      y_(net.make_signal(x.dims())),
      shortcut_(shortcut),
      norm_{.x = x.dims(),
            .ops = shortcut != nullptr ? NormOps::norm_add_activation : NormOps::norm_activation,
            .layout = layout},
      scale_(net.make_parameter({x.dims()[1]}, 1)),
      bias_(net.make_parameter({x.dims()[1]}, 0)),
      forward_(plan_forward(net.context(), norm_, options)),
      inference_(plan_inference(net.context(), norm_, options)),
      backward_(plan_backward(net.context(), norm_, options)) {
  for (Array* statistic : {&running_mean_, &running_variance_, &saved_mean_, &saved_inv_std_}) {
    *statistic = net.make_array({x.dims()[1]});
  }
  copy(net.context(), scale_.value, running_variance_);  // ones
}

void NormRelu::forward() {
  forward_.run({.x = x_.value,
                .z = z(),
                .scale = scale_.value,
                .bias = bias_.value,
                .y = y_.value,
                .running_mean = running_mean_,
                .running_variance = running_variance_,
                .saved_mean = saved_mean_,
                .saved_inv_std = saved_inv_std_});
}

void NormRelu::backward() {
  Norm::Backward args{.x = x_.value,
                      .dy = y_.gradient,
                      .scale = scale_.value,
                      .bias = bias_.value,
                      .saved_mean = saved_mean_,
                      .saved_inv_std = saved_inv_std_,
                      .dx = x_.gradient,
                      .dscale = scale_.gradient,
                      .dbias = bias_.gradient,
                      .beta = x_.next_beta()};
  if (shortcut_ != nullptr) {
    if (shortcut_->next_beta() != 0) throw std::logic_error("a layer after NormRelu reads its shortcut.");
    args.y = ConstTensor(y_.value);
    args.dz = Tensor(shortcut_->gradient);
  }
  backward_.run(args);
}

void NormRelu::infer() {
  inference_.run({.x = x_.value,
                  .z = z(),
                  .scale = scale_.value,
                  .bias = bias_.value,
                  .mean = running_mean_,
                  .variance = running_variance_,
                  .y = y_.value});
}

Pooling::Pooling(Network& net, const PlanOptions& options, Signal& x, PoolKind kind, int64_t window)
    : pool_{.x = x.dims(), .kind = kind, .window = {window}, .layout = layout},
      x_(x),
      y_(net.make_signal(output_dims(pool_))),
      forward_(plan_forward(net.context(), pool_, options)),
      backward_(plan_backward(net.context(), pool_, options)) {}

void Pooling::forward() { forward_.run({.x = x_.value, .y = y_.value}); }

void Pooling::backward() {
  backward_.run({.x = x_.value, .dy = y_.gradient, .dx = x_.gradient, .beta = x_.next_beta()});
}

CrossEntropy::CrossEntropy(const Context& context, Signal& logits)
    : context_(context),
      logits_(logits),
      probabilities_(context, logits.dims(), layout),
      softmax_(plan_forward(context, Softmax{.x = logits.dims(), .layout = layout}, {.label = "loss"})),
      blend_(plan_forward(context,
                          Activation{.x = logits.dims(), .kind = ActivationKind::identity, .layout = layout},
                          {.label = "loss"})) {}

double CrossEntropy::backward(const std::vector<float>& targets) {
  // The gradient is (softmax(logits) - targets) / batch.
  const double share = 1 / static_cast<double>(logits_.dims()[0]);
  softmax_.run({.x = logits_.value, .y = probabilities_});
  copy(context_, targets, logits_.gradient);
  blend_.run({.x = probabilities_, .y = logits_.gradient, .alpha = share, .beta = -share});

  // The loss itself is only for show, so the host works it out.
  std::vector<float> probabilities(targets.size());
  copy(context_, probabilities_, probabilities);
  double loss = 0;
  for (size_t i = 0; i < targets.size(); ++i) loss -= targets[i] * std::log(probabilities[i] + 1e-30);
  return loss * share;
}

}  // namespace anydnn::examples
