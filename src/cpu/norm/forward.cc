// Batch normalization forward: one pass over x for the statistics, and one that writes y with the add and the
// activation fused. Inference is the second pass alone.
// Statistics are merged in double.

#include <tuple>

#include "cpu/layers/cost.h"
#include "cpu/norm/algorithms.h"
#include "math/batch_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm/forward.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "cpu/layers/tiles-inl.h"
#include "cpu/simd/formulas-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

enum : size_t { x, z, y };
enum : size_t { center, gain, shift };

struct Deviations {
  HWY_INLINE auto operator()(const auto& at) const {
    const auto deviation = at.operand(x) - at.coefficient(center);
    return std::array{deviation, deviation * deviation};
  }
};

template <class Function, bool adds>
struct Normalized {
  HWY_INLINE auto operator()(const auto& at) const {
    auto t = hn::MulAdd(at.operand(x) - at.coefficient(center), at.coefficient(gain), at.coefficient(shift));
    if constexpr (adds) t = t + at.operand(z);
    return Function::forward(t);
  }
};

// What training and inference share. Their first four operands are the same.
template <class T>
class Normalization : public ChannelJob<T> {
 public:
  Normalization(const Norm& norm, const Call& call) : norm_(norm), call_(call) {}

  void apply(const Tile<T>& tile, const Columns<T>& columns) const override {
    const Output<T> output = blend_into<T>(y, call_.scalars);
    with_activation(fused_activation(norm_), [&]<class Function>(Function) {
      if (adds()) return map_tile(tile, columns, output, Normalized<Function, true>());
      map_tile(tile, columns, output, Normalized<Function, false>());
    });
  }

 protected:
  ~Normalization() = default;

  ChannelOperands operands_with(const Tensor& output, Use x_in_reduce) const {
    return {.tensors = {&call_.tensors[0], &call_.tensors[1], &output},
            .in_reduce = {x_in_reduce},
            .in_apply = {Use::read, adds() ? Use::read : Use::none, blended(call_.scalars.beta)}};
  }

  double inverse_deviation(double variance) const { return math::inverse_deviation(variance, norm_.epsilon); }

  Coefficients<T> coefficients_for(int64_t channel, double mean, double inv_std) const {
    const Tensor &scale = call_.tensors[2], &bias = call_.tensors[3];
    const auto t = math::normalizer(mean, inv_std, element<T>(scale, channel), element<T>(bias, channel));
    return {t.center, t.gain, t.shift};
  }

  const Call& call() const { return call_; }

 private:
  bool adds() const { return norm_.ops == NormOps::norm_add_activation; }

  const Norm& norm_;
  const Call& call_;
};

template <class T>
class Inference final : public Normalization<T> {
 public:
  using Normalization<T>::Normalization;

  ChannelOperands operands() const { return this->operands_with(this->call().tensors[6], Use::none); }

  Coefficients<T> start(int64_t channel) const override {
    const Tensor &mean = this->call().tensors[4], &variance = this->call().tensors[5];
    return this->coefficients_for(channel, element<T>(mean, channel),
                                  this->inverse_deviation(element<T>(variance, channel)));
  }
};

// A total holds math::Moments.
template <class T>
class Training final : public Normalization<T> {
 public:
  using Normalization<T>::Normalization;

  ChannelOperands operands() const { return this->operands_with(this->call().tensors[4], Use::read); }

  void reduce(const Tile<T>& tile, Columns<T>& columns) const override {
    const int64_t used = columns.used_by(tile);
    const double depth = columns.depth_of(tile);
    // The first value is a good enough pivot for a short column. A longer one is in L1, and gets its mean.
    T* const pivots = columns.coefficients[center];
    std::copy_n(tile.row(x, 0), used, pivots);
    if (depth > max_tile_rows)
      pivots[0] += Reduced<T, Deviations>(tile, columns)[0][0] / static_cast<T>(depth);

    const Reduced<T, Deviations> sums(tile, columns);
    for (int64_t j = 0; j < used; ++j) {
      const Moments part = math::moments_about<double>(pivots[j], depth, sums[0][j], sums[1][j]);
      columns.set_total(j, as_total(math::merge(as_moments(columns.total(j)), part)));
    }
  }

  Total merge(const Total& a, const Total& b) const override {
    return as_total(math::merge(as_moments(a), as_moments(b)));
  }

  void finish(int64_t channel, const Total& total, Coefficients<T>& coefficients) const override {
    const Moments moments = as_moments(total);
    const double inv_std = this->inverse_deviation(math::variance(moments, moments.count));
    coefficients = this->coefficients_for(channel, moments.mean, inv_std);

    const auto& [running_mean, running_variance, saved_mean, saved_inv_std] = statistics();
    if (saved_mean.present()) {
      element<T>(saved_mean, channel) = static_cast<T>(moments.mean);
      element<T>(saved_inv_std, channel) = static_cast<T>(inv_std);
    }
    if (!running_mean.present()) return;
    math::update_running(moments, this->call().scalars.momentum, element<T>(running_mean, channel),
                         element<T>(running_variance, channel));
  }

 private:
  using Moments = math::Moments<double>;

  static Moments as_moments(const Total& total) { return {total.count, total.first, total.second}; }
  static Total as_total(const Moments& moments) { return {moments.count, moments.mean, moments.squares}; }

  auto statistics() const {
    const auto& given = this->call().tensors;
    return std::tie(given[5], given[6], given[7], given[8]);
  }
};

Offer offer(const Request& request, const Machine& machine) {
  const auto& norm = std::get<Norm>(request.problem.operation);
  const ChannelEngine engine(request, ReduceOver::all_but_axis_1);
  const bool trains = request.problem.pass == Pass::forward;
  const int passes = (trains ? 3 : 2) + (norm.ops == NormOps::norm_add_activation ? 1 : 0);
  return offer_for_type(norm.dtype, [&]<class T>(T) {
    const auto run = [norm, engine, trains](const Call& call) {
      const auto perform = [&](const auto& job) { engine.run<T>(call, job.operands(), job); };
      trains ? perform(Training<T>(norm, call)) : perform(Inference<T>(norm, call));
    };
    return Offer{.seconds = seconds_to_stream(request, machine, passes),
                 .workspace_bytes = engine.workspace_bytes(),
                 .run = run};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_norm_forward(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
