#include "network.h"

namespace anydnn::examples {

Network::Network(const Context& context, const Dims& input_dims) : context_(context) {
  signals_.push_back({.value = make_array(input_dims), .gradient = {}});
}

Signal& Network::make_signal(const Dims& dims) {
  return signals_.emplace_back(Signal{.value = make_array(dims), .gradient = make_array(dims)});
}

Parameter& Network::make_parameter(const Dims& dims, float centre, float spread) {
  const Activation identity{.x = dims, .kind = ActivationKind::identity, .layout = layout};
  Parameter& parameter =
      parameters_.emplace_back(Parameter{.value = make_array(dims),
                                         .gradient = make_array(dims),
                                         .velocity = make_array(dims),
                                         .blend = plan_forward(context_, identity, {.label = "sgd"})});

  std::uniform_real_distribution<float> offset(-1, 1);
  std::vector<float> start(static_cast<size_t>(dims.elements()));
  for (float& value : start) value = centre + spread * offset(random_);
  copy(context_, start, parameter.value);
  return parameter;
}

void Network::forward() {
  for (const auto& layer : layers_) layer->forward();
}

void Network::backward() {
  for (Signal& signal : signals_) signal.gradient_begun = false;
  for (auto layer = layers_.rbegin(); layer != layers_.rend(); ++layer) (*layer)->backward();
}

void Network::update(double rate, double momentum, double weight_decay) {
  for (const Parameter& p : parameters_) {
    p.blend.run({.x = p.gradient, .y = p.velocity, .beta = momentum});
    p.blend.run({.x = p.velocity, .y = p.value, .alpha = -rate, .beta = 1 - rate * weight_decay});
  }
}

void Network::freeze() {
  for (const auto& layer : layers_) layer->freeze();
}

void Network::infer() {
  for (const auto& layer : layers_) layer->infer();
}

}  // namespace anydnn::examples
