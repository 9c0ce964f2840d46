// Just enough of a framework to train a network. Every tensor is an Array in NHWC and every piece of
// arithmetic an anydnn operation, so nothing here depends on the device.
#pragma once

#include <deque>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include <anydnn/anydnn.h>

namespace anydnn::examples {

inline constexpr Layout layout = Layout::nhwc;

// What flows from one layer to the next.
struct Signal {
  Array value;
  Array gradient;  // absent if nobody needs it
  bool gradient_begun = false;

  const Dims& dims() const { return value.dims(); }
  // For a layer about to write the gradient: the first overwrites it, and any others add to it.
  double next_beta() { return std::exchange(gradient_begun, true) ? 1 : 0; }
};

struct Parameter {
  Array value, gradient, velocity;
  PlanFor<Activation::Forward> blend;  // y = alpha * x + beta * y
};

// When it is built, a layer makes its output signal and plans its passes.
class Layer {
 public:
  virtual ~Layer() = default;

  virtual void forward() = 0;
  virtual void backward() = 0;
  // Readies the layer for infer(), with the parameters as they are now.
  virtual void freeze() {}
  virtual void infer() { forward(); }
};

// Owns the layers, their signals and their parameters.
class Network {
 public:
  // The input gets no gradient, which spares the first layer a pass.
  Network(const Context& context, const Dims& input_dims);

  const Context& context() const { return context_; }
  Signal& input() { return signals_.front(); }
  Signal& output() { return signals_.back(); }

  // Appends a layer and returns its output. The label names it in the statistics.
  template <class Kind, class... Args>
  Signal& add(const std::string& label, Args&&... args) {
    layers_.push_back(
        std::make_unique<Kind>(*this, PlanOptions{.label = label}, std::forward<Args>(args)...));
    return output();
  }

  // For layers to build themselves from. A parameter starts out uniform within `spread` of `centre`.
  Array make_array(const Dims& dims) const { return {context_, dims, layout}; }
  Signal& make_signal(const Dims& dims);
  Parameter& make_parameter(const Dims& dims, float centre, float spread = 0);

  void forward();
  // From the gradient of output() to those of all parameters.
  void backward();
  // One step of stochastic gradient descent.
  void update(double rate, double momentum, double weight_decay);

  // After training, and before infer().
  void freeze();
  void infer();

 private:
  Context context_;
  std::mt19937 random_{1};  // every run trains the same network
  std::deque<Signal> signals_;
  std::deque<Parameter> parameters_;
  std::vector<std::unique_ptr<Layer>> layers_;
};

}  // namespace anydnn::examples
