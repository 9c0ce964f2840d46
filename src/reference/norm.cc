// Batch normalization, one channel at a time, with the mean and the variance in two passes.

#include <cmath>

#include "reference/activation.h"
#include "reference/channels.h"
#include "reference/reference.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

class Channel {
 public:
  Channel(const Norm& norm, int64_t c, Evaluation& evaluation)
      : shape_(norm.x),
        c_(c),
        count_(static_cast<double>(shape_.per_channel())),
        epsilon_(norm.epsilon),
        activation_(norm.ops == NormOps::norm ? ActivationKind::identity : norm.activation),
        evaluation_(evaluation) {}

  void forward() const {
    auto [x, z, scale, bias, y, running_mean, running_variance, saved_mean, saved_inv_std] =
        evaluation_.first<9>();
    const double mean = average([&](int64_t i) { return x[i]; });
    const double variance = average([&](int64_t i) { return (x[i] - mean) * (x[i] - mean); });
    normalize(mean, variance, y);
    if (saved_mean.present()) {
      saved_mean[c_] = mean;
      saved_inv_std[c_] = 1 / std::sqrt(variance + epsilon_);
    }
    if (!running_mean.present()) return;
    const double momentum = evaluation_.scalars.momentum;
    const auto move = [&](double& running, double value) {
      running = (1 - momentum) * running + momentum * value;
    };
    if (count_ > 0) move(running_mean[c_], mean);
    if (count_ > 1) move(running_variance[c_], variance * count_ / (count_ - 1));
  }

  void inference() const {
    auto [x, z, scale, bias, mean, variance, y] = evaluation_.first<7>();
    normalize(mean[c_], variance[c_], y);
  }

  void backward() const {
    auto [x, y, dy, scale, bias, mean, inv_std, dx, dz, dscale, dbias] = evaluation_.first<11>();
    const auto unit = [&](int64_t i) { return (x[i] - mean[c_]) * inv_std[c_]; };
    const auto dt = [&](int64_t i) {
      return gradient(activation_, y.present() ? y[i] : scale[c_] * unit(i) + bias[c_], dy[i]);
    };
    dbias[c_] = sum(dt);
    dscale[c_] = sum([&](int64_t i) { return dt(i) * unit(i); });
    shape_.for_channel(c_, [&](int64_t i) {
      const double centered = dt(i) - dbias[c_] / count_ - unit(i) * dscale[c_] / count_;
      evaluation_.blend(scale[c_] * inv_std[c_] * centered, dx[i]);
      if (dz.present()) dz[i] = dt(i);
    });
  }

 private:
  double sum(const auto& term) const {
    Sum total;
    shape_.for_channel(c_, [&](int64_t i) { total += term(i); });
    return total.value();
  }

  double average(const auto& term) const { return count_ == 0 ? 0 : sum(term) / count_; }

  void normalize(double mean, double variance, Values& y) const {
    auto [x, z, scale, bias] = evaluation_.first<4>();
    shape_.for_channel(c_, [&](int64_t i) {
      const double t = scale[c_] * (x[i] - mean) / std::sqrt(variance + epsilon_) + bias[c_];
      evaluation_.blend(activate(activation_, z.present() ? t + z[i] : t), y[i]);
    });
  }

  ChannelShape shape_;
  int64_t c_;
  double count_, epsilon_;
  ActivationKind activation_;
  Evaluation& evaluation_;
};

}  // namespace

void evaluate(const Norm& norm, Pass pass, Evaluation& evaluation) {
  for (int64_t c = 0; c < norm.x[1]; ++c) {
    const Channel channel(norm, c, evaluation);
    if (pass == Pass::forward) channel.forward();
    if (pass == Pass::inference) channel.inference();
    if (pass == Pass::backward) channel.backward();
  }
}

}  // namespace anydnn::reference
