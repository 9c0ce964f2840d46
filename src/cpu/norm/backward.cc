// Normalization backward, in two passes. With d = x - mean, h = scale * g, and m values to a mean:
//
//   1. dbias = sum(g)    dscale = inv_std * sum(g * d)
//   2. dx = inv_std * (h - sum(h) / m - d * inv_std^2 * sum(h * d) / m)    dz = g
//
// A group norm keeps the first sums of each sample in the workspace, and adds them up at the end. Without
// workspace, and in a layer norm, they take a pass of their own.

#include "cpu/layers/cost.h"
#include "cpu/norm/algorithms.h"
#include "cpu/runtime/tasks.h"
#include "math/batch_norm.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm/backward.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/norm/gradient-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

struct SampleSums {
  double dscale, dbias;
};

// `by_element` is NormViews::scales_elements().
template <class T, bool by_element>
class Backward final : public ChannelJob<T> {
 public:
  Backward(const NormViews& views, Pass pass, const Call& call, SampleSums* sample_sums)
      : views_(views),
        pass_(pass),
        call_(call),
        sample_sums_(sample_sums),
        gradient_(views, call),
        grouping_(views.by_statistics(gradient_.input(), &call.tensors[13])) {}

  void run(const ChannelEngine<T>& engine) const {
    const Tensor input_gradient = views_.image(call_.tensors[7]),
                 addend_gradient = views_.image(call_.tensors[8]);
    ChannelOperands operands = gradient_.operands(by_element, input_gradient, addend_gradient);
    operands.in_apply[dx] = blended(call_.scalars.beta);
    operands.in_apply[dz] = if_present(addend_gradient, Use::write);
    if (keeps_g_) {
      operands.in_reduce[dx] = operands.in_apply[dx] = Use::update;
      operands.in_apply[Operands::dy] = operands.in_apply[Operands::saved] = Use::none;
    }
    if (pass_ == Pass::backward_parameters) operands.in_apply = {};
    if (pass_ == Pass::backward_data) operands.in_reduce = {};
    engine.run(call_, operands, grouping_, *this);
  }

  void start(Range team, const Channels<T>& state) const override {
    for (int64_t i = 0, c = team.begin; c < team.end; ++i, ++c) {
      state.coefficients[center][i] = mean_[c];
      state.coefficients[gain][i] = weight(c) * inv_std(c);
      state.coefficients[shift][i] = by_element ? 0 : biases_[c];
      if (pass_ != Pass::backward_data) continue;
      const double share = counts_[c] > 0 ? state.coefficients[gain][i] / counts_[c] : 0;
      state.coefficients[offset][i] = static_cast<T>(share * dbias_[c]);
      state.coefficients[slope][i] = static_cast<T>(share * inv_std(c) * dscale_[c]);
    }
  }

  void reduce(const Tile<T>& tile, const Channels<T>& state) const override {
    gradient_.template with_formula<by_element>([&](auto gradient) {
      const auto terms = [=, keeps_g = keeps_g_](const auto& at) HWY_ATTR {
        const Vector<T> g = gradient(at, normalized(at)),
                        h = by_element ? g * at.repeating(Operands::scale) : g;
        if (keeps_g) at.write(dx, g);
        return std::array{h, h * deviation(at)};
      };
      Reduced<T, 2>(tile, state, terms).add_to(tile, state);
    });
  }

  void finish(Range team, const Channels<T>& state) const override {
    const int64_t bundle = grouping_.bundle;
    for (int64_t first = 0; first < team.size(); first += bundle) {
      const T inverse = inv_std(team.begin + first);
      double count = 0, sum_of_h = 0, sum_of_hd = 0;
      for (int64_t i = first, c = team.begin + first; i < first + bundle; ++i, ++c) {
        count += state.counts[i];
        sum_of_h += weight(c) * state.firsts[i];
        sum_of_hd += weight(c) * state.seconds[i];
        record(c, {state.counts[i] > 0 ? inverse * state.seconds[i] : 0, state.firsts[i]});
      }
      const auto terms = math::norm_gradients<double>(count, sum_of_h, sum_of_hd, inverse);
      const bool is_centered = views_.norm().kind != NormKind::rms;
      std::fill_n(state.coefficients[offset] + first, bundle,
                  static_cast<T>(is_centered ? inverse * terms.mean_gradient : 0));
      std::fill_n(state.coefficients[slope] + first, bundle, static_cast<T>(inverse * terms.slope));
    }
  }

  void apply(const Tile<T>& tile, const Channels<T>& state) const override {
    const bool is_frozen = is_frozen_, has_dz = tile.data[dz] != nullptr;
    const Blend<T> blend(call_.scalars);
    const auto write_with = [&](auto gradient) {
      map_tile(tile, state, [=](const auto& at) HWY_ATTR {
        const Vector<T> g = gradient(at, normalized(at));
        const Vector<T> direct = at.coefficient(gain) * (by_element ? g * at.repeating(Operands::scale) : g);
        at.write(dx,
                 is_frozen
                     ? direct
                     : hn::NegMulAdd(deviation(at), at.coefficient(slope), direct - at.coefficient(offset)),
                 blend);
        if (has_dz) at.write(dz, g);
      });
    };
    keeps_g_ ? write_with([](const auto& at, Vector<T>) HWY_ATTR { return at.operand(dx); })
             : gradient_.template with_formula<by_element>(write_with);
  }

  void clear(const Tile<T>& tile) const override {
    map_tile(tile,
             [has_dz = tile.data[dz] != nullptr, blend = Blend<T>(call_.scalars)](const auto& at) HWY_ATTR {
               at.write(dx, splat(T{0}), blend);
               if (has_dz) at.write(dz, splat(T{0}));
             });
  }

  // Of a group norm, whose channels count through the samples.
  void add_up_samples() const {
    const int64_t samples = views_.norm().x[0], channels = views_.norm().x[1];
    parallel_ranges(*call_.executor, channels, 4 * static_cast<double>(samples * channels),
                    [&](Range own, Arena) {
                      for (int64_t c = own.begin; c < own.end; ++c) {
                        SampleSums total{};
                        for (int64_t n = 0; n < samples; ++n) {
                          total.dscale += sample_sums_[n * channels + c].dscale;
                          total.dbias += sample_sums_[n * channels + c].dbias;
                        }
                        dscale_[c] = static_cast<T>(total.dscale);
                        dbias_[c] = static_cast<T>(total.dbias);
                      }
                    });
  }

 private:
  using Operands = NormGradient<T>;
  static constexpr size_t dx = Operands::first_own, dz = Operands::second_own;
  enum : size_t { center, gain, shift, offset, slope };

  template <class At>
  HWY_INLINE static Vector<T> deviation(const At& at) {
    return at.operand(Operands::x) - at.coefficient(center);
  }
  template <class At>
  HWY_INLINE static Vector<T> normalized(const At& at) {
    return hn::MulAdd(deviation(at), at.coefficient(gain), at.coefficient(shift));
  }

  T weight(int64_t c) const { return by_element ? 1 : scales_[c]; }
  T inv_std(int64_t c) const {
    return is_frozen_ ? static_cast<T>(math::inverse_deviation<double>(spread_[c], views_.norm().epsilon))
                      : spread_[c];
  }

  void record(int64_t c, const SampleSums& sums) const {
    if (sample_sums_ != nullptr) sample_sums_[c] = sums;
    if (views_.shares_parameters()) return;
    dscale_[c] = static_cast<T>(sums.dscale);
    dbias_[c] = static_cast<T>(sums.dbias);
  }

  const NormViews& views_;
  Pass pass_;
  const Call& call_;
  SampleSums* sample_sums_;
  NormGradient<T> gradient_;
  Grouping grouping_;
  bool is_frozen_ = views_.norm().frozen && pass_ == Pass::backward;
  // A g that is dear to make waits in dx between the passes, if that neither rounds it nor spoils what is
  // there.
  bool keeps_g_ = gradient_.is_costly() && pass_ == Pass::backward && call_.scalars.beta == 0 &&
                  views_.norm().dtype == data_type_of<T>;
  PerChannel<T> scales_{gradient_.scales(), grouping_}, biases_{gradient_.biases(), grouping_};
  PerChannel<T> mean_{views_.or_zeros<T>(views_.statistic(call_.tensors[is_frozen_ ? 14 : 5])), grouping_};
  // The variance, or inv_std.
  PerChannel<T> spread_{views_.statistic(call_.tensors[is_frozen_ ? 15 : 6]), grouping_};
  PerChannel<T> dscale_{views_.parameter(call_.tensors[9]), grouping_},
      dbias_{views_.parameter(call_.tensors[10]), grouping_};
  PerChannel<double> counts_{pass_ == Pass::backward_data ? views_.statistic(call_.tensors[14]) : Tensor(),
                             grouping_};
};

Offer offer(const Request& request, const Machine& machine) {
  const NormViews views(std::get<Norm>(request.problem.operation));
  const Norm& norm = views.norm();
  const Pass pass = request.problem.pass;
  const size_t budget = pass == Pass::backward_data ? 0 : workspace_budget(request);
  // The sums of samples should be small beside x, or they would cost more than a pass over it.
  const auto sums_bytes = static_cast<size_t>(Arena::bytes_for<SampleSums>(norm.x[0] * norm.x[1]));
  const bool keeps_sums = views.shares_parameters() && !views.scales_elements() && sums_bytes <= budget &&
                          sums_bytes > 0 && sums_bytes < static_cast<size_t>(norm.x.elements());
  const Offer parameters =
      views.shares_parameters() && !keeps_sums ? offer_norm_parameters(request, machine) : Offer();

  return with_compute_type(norm.dtype, [&]<class T>(T) {
    const size_t kept = keeps_sums ? sums_bytes : 0;
    const ChannelEngine<T> engine(machine, views.usual(), views.by_statistics(views.usual()),
                                  adds(norm) ? 4 : 3, budget - kept);
    const auto run = [=, sum_parameters = parameters.run](const Call& call) {
      if (sum_parameters) sum_parameters(call);  // first, since dx may replace dy
      if (views.scales_elements()) return Backward<T, true>(views, pass, call, nullptr).run(engine);
      const Backward<T, false> job(
          views, pass, call,
          keeps_sums ? reinterpret_cast<SampleSums*>(call.workspace + engine.workspace_bytes()) : nullptr);
      job.run(engine);
      if (keeps_sums) job.add_up_samples();
    };
    return Offer{.seconds = seconds_to_stream(request, machine) + parameters.seconds,
                 .workspace_bytes = std::max(engine.workspace_bytes() + kept, parameters.workspace_bytes),
                 .run = run};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_norm_backward(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
