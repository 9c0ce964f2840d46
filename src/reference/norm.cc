// Normalization, with the mean and the variance in two passes.

#include "reference/norm.h"

#include <algorithm>
#include <cmath>

#include "reference/activation.h"
#include "reference/channels.h"
#include "reference/places.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

class Normalization {
 public:
  Normalization(const Norm& norm, Pass pass, Evaluation& evaluation)
      : norm_(norm),
        evaluation_(evaluation),
        named_({norm, pass}, evaluation),
        indices_(norm, named_["lengths"]),
        activation_(norm.ops == NormOps::norm ? Function() : Function{norm.activation, norm.coefficient}),
        statistics_(operands({norm, Pass::forward})[8].dims.elements()) {}

  void forward() {
    take_statistics();
    normalize();
    keep("saved_mean", mean_);
    keep("saved_inv_std", inv_std_);
    update_running();
  }

  void inference() {
    use_given_statistics();
    normalize();
  }

  void statistics() {
    take_statistics();
    for (int64_t c = 0; c < statistics_; ++c) {
      named_["moments"][c] = count_[c];
      named_["moments"][statistics_ + c] = mean_[c];
      named_["moments"][2 * statistics_ + c] = variance_[c] * count_[c];
    }
  }

  void merge() {
    const Values& moments = named_["moments"];
    const auto total = [&](int64_t c, const auto& term) {
      Sum sum;
      for (int64_t i = c; i < std::ssize(moments.data); i += 3 * statistics_) {
        if (moments[i] != 0) sum += term(moments[i], moments[i + statistics_], moments[i + 2 * statistics_]);
      }
      return sum.value();
    };
    count_ = each([&](int64_t c) { return total(c, [](double count, double, double) { return count; }); });
    mean_ = averaged(each(
        [&](int64_t c) { return total(c, [](double count, double mean, double) { return count * mean; }); }));
    use_variance(averaged(each([&](int64_t c) {
      return total(c, [&](double count, double mean, double squares) {
        return squares + count * std::pow(mean - mean_[c], 2);
      });
    })));
    keep("mean", mean_);
    keep("variance", variance_);
    keep("inv_std", inv_std_);
    keep("count", count_);
    update_running();
  }

  void backward(Pass pass) {
    const bool is_frozen = named_["variance"].present();
    if (is_frozen) {
      use_given_statistics();
    } else {
      mean_ = each([&](int64_t s) { return named_["saved_mean"].value_or(s, 0); });
      inv_std_ = named_["saved_inv_std"];
    }
    const Values g = gradients();
    const auto scaled = [&](int64_t i) { return scale_[indices_.parameter(i)] * g[i]; };
    Values along_ones, along_units;
    if (pass == Pass::backward_data) {
      count_ = named_["count"];
      along_ones = averaged(each([&](int64_t c) { return scale_[c] * named_["dbias"][c]; }));
      along_units = averaged(each([&](int64_t c) { return scale_[c] * named_["dscale"][c]; }));
    } else {
      const auto of_parameters = [&](const auto& term) {
        return sums(std::ssize(scale_.data), &NormIndices::parameter, term);
      };
      keep("dbias", of_parameters([&](int64_t i) { return g[i]; }));
      keep("dscale", of_parameters([&](int64_t i) { return g[i] * unit(i); }));
      count_ = sums([](int64_t) { return 1.0; });
      along_ones = averaged(sums(scaled));
      along_units = averaged(sums([&](int64_t i) { return scaled(i) * unit(i); }));
    }

    Values& dx = named_["dx"];
    for (int64_t i = 0; i < std::ssize(dx.data); ++i) {
      const int64_t s = indices_.statistic(i);
      const double through_statistics =
          is_frozen ? 0 : (is_centered() ? along_ones[s] : 0) + unit(i) * along_units[s];
      evaluation_.blend(indices_.counts(i) ? inv_std_[s] * (scaled(i) - through_statistics) : 0, dx[i]);
    }
    keep("dz", g);
  }

 private:
  bool is_centered() const { return norm_.kind != NormKind::rms; }

  Values each(const auto& value) const {
    Values values{{statistics_}, {}};
    for (int64_t s = 0; s < statistics_; ++s) values.data.push_back(value(s));
    return values;
  }

  Values sums(int64_t count, int64_t (NormIndices::*index)(int64_t) const, const auto& term) const {
    std::vector<Sum> totals(static_cast<size_t>(count));
    for (int64_t i = 0; i < std::ssize(x_.data); ++i) {
      if (indices_.counts(i)) totals[static_cast<size_t>((indices_.*index)(i))] += term(i);
    }
    Values values{{count}, {}};
    for (const Sum& total : totals) values.data.push_back(total.value());
    return values;
  }
  Values sums(const auto& term) const { return sums(statistics_, &NormIndices::statistic, term); }

  Values averaged(const Values& totals) const {
    return each([&](int64_t s) { return count_[s] == 0 ? 0 : totals[s] / count_[s]; });
  }

  void keep(std::string_view output, const Values& values) {
    if (named_[output].present()) named_[output].data = values.data;
  }

  void use_variance(const Values& variance) {
    variance_ = variance;
    inv_std_ = each([&](int64_t s) { return 1 / std::sqrt(variance[s] + norm_.epsilon); });
  }

  void use_given_statistics() {
    mean_ = named_["mean"];
    use_variance(named_["variance"]);
  }

  void take_statistics() {
    count_ = sums([](int64_t) { return 1.0; });
    mean_ = averaged(sums([&](int64_t i) { return is_centered() ? x_[i] : 0; }));
    use_variance(
        averaged(sums([&](int64_t i) { return std::pow(x_[i] - mean_[indices_.statistic(i)], 2); })));
  }

  void update_running() {
    const double momentum = evaluation_.scalars.momentum;
    const auto move = [&](double& running, double value) {
      running = (1 - momentum) * running + momentum * value;
    };
    Values &mean = named_["running_mean"], &variance = named_["running_variance"];
    for (int64_t s = 0; s < std::ssize(mean.data); ++s) {
      if (count_[s] > 0) move(mean[s], mean_[s]);
      if (count_[s] > 1) move(variance[s], variance_[s] * count_[s] / (count_[s] - 1));
    }
  }

  double unit(int64_t i) const {
    return (x_[i] - mean_[indices_.statistic(i)]) * inv_std_[indices_.statistic(i)];
  }

  double before_activation(int64_t i) const {
    const int64_t p = indices_.parameter(i);
    return scale_[p] * unit(i) + bias_.value_or(p, 0) + z_.value_or(i, 0);
  }

  void normalize() {
    std::ranges::fill(mask_.data, 0);
    for (int64_t i = 0; i < std::ssize(x_.data); ++i) {
      const double t = before_activation(i);
      if (mask_.present() && indices_.counts(i) && !(t <= 0)) set(mask_, bit_of(i, norm_.x, norm_.layout));
      evaluation_.blend(indices_.counts(i) ? activation_(t) : 0, y_[i]);
    }
  }

  Values gradients() {
    Values g = named_["dy"];
    for (int64_t i = 0; i < std::ssize(g.data); ++i) {
      double t = y_.present() ? y_[i] : before_activation(i);
      if (mask_.present()) t = is_set(mask_, bit_of(i, norm_.x, norm_.layout)) ? 1 : 0;
      g[i] = indices_.counts(i) ? activation_.gradient(t, activation_(t), g[i]) : 0;
    }
    return g;
  }

  const Norm& norm_;
  Evaluation& evaluation_;
  Named named_;
  NormIndices indices_;
  Function activation_;
  int64_t statistics_;
  const Values &x_ = named_["x"], &z_ = named_["z"], &scale_ = named_["scale"], &bias_ = named_["bias"];
  Values &y_ = named_["y"], &mask_ = named_["mask"];
  Values count_, mean_, variance_, inv_std_;
};

}  // namespace

NormIndices::NormIndices(const Norm& norm, const Values& lengths) {
  const ChannelShape shape(norm.x);
  const bool has_last_axes = norm.kind == NormKind::layer || norm.kind == NormKind::rms;
  const int64_t in_group = norm.kind == NormKind::group ? shape.channels / norm.groups : 1;
  int64_t trailing = 1;
  for (int axis = norm.x.rank() - static_cast<int>(norm.axes); axis < norm.x.rank(); ++axis)
    trailing *= norm.x[axis];
  for (auto* indices : {&statistics_, &parameters_}) indices->reserve(static_cast<size_t>(norm.x.elements()));

  for (int64_t plane = 0; plane < shape.batch * shape.channels; ++plane) {
    const int64_t n = plane / shape.channels, c = plane % shape.channels, group = plane / in_group;
    for (int64_t pixel = 0, i = plane * shape.pixels; pixel < shape.pixels; ++pixel, ++i) {
      parameters_.push_back(has_last_axes                           ? i % trailing
                            : norm.kind == NormKind::per_activation ? c * shape.pixels + pixel
                                                                    : c);
      const bool has_groups = norm.kind == NormKind::group || norm.kind == NormKind::instance;
      statistics_.push_back(has_last_axes ? i / trailing : has_groups ? group : parameters_.back());
      if (lengths.present())
        is_padding_.push_back(pixel >= static_cast<int64_t>(lengths[n]) * (shape.pixels / norm.x[2]));
    }
  }
}

void evaluate(const Norm& norm, Pass pass, Evaluation& evaluation) {
  Normalization normalization(norm, pass, evaluation);
  if (pass == Pass::forward) return normalization.forward();
  if (pass == Pass::inference) return normalization.inference();
  if (pass == Pass::statistics) return normalization.statistics();
  pass == Pass::merge ? normalization.merge() : normalization.backward(pass);
}

}  // namespace anydnn::reference
