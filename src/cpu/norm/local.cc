// Local response and divisive normalization. With s = offset + weight * sum((x_j - mean)^2) over the window:
//
//   y = x * s^-power        r = -2 * weight * power * dy * x * s^(-power - 1)
//   dx = dy * s^-power + the sum of r_c * (x - mean_c) over the windows c that hold it
//   dmean = -r * sum(x_j - mean)
//
// A task copies a block with its margins into scratch, where a neighbour is a fixed distance away.

#include "cpu/conv/view.h"
#include "cpu/layers/cost.h"
#include "cpu/norm/algorithms.h"
#include "cpu/norm/local_blocks.h"
#include "cpu/runtime/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/norm/local.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

template <class T>
class Block {
  using V = Vector<T>;

 public:
  Block(const LocalNorm& norm, const LocalBlocks& blocks, const Gemm<T>& gemm, const Call& call,
        Arena scratch)
      : blocks_(blocks),
        gemm_(gemm),
        call_(call),
        has_means_(call.tensors[1].present()),
        weight_(static_cast<T>(norm.strength / static_cast<double>(std::ssize(blocks.neighbours)))),
        power_(static_cast<T>(norm.power)),
        offset_(static_cast<T>(norm.offset)) {
    for (T** array : {&x_, &means_, &inside_, &dy_, &ratios_, &results_})
      *array = scratch.take<T>(blocks.volume + lanes<T>);
  }

  void forward(const Box& box) const {
    read_inputs(box);
    for_each_vector(box, box, [&](int64_t i, int64_t count) HWY_ATTR {
      store_first(load(x_ + i) * inverse_power(sums_at(i).s), results_ + i, count);
    });
    write(box, results_, call_.tensors[2]);
  }

  void backward(const Box& box) const {
    read_inputs(box);
    read(box, View<const T>(call_.tensors[2]), dy_);
    std::fill_n(ratios_, blocks_.volume, T{0});
    // From here on dy_ holds the first term of dx.
    for_each_vector(box, blocks_.centres_over(box), [&](int64_t i, int64_t count) HWY_ATTR {
      const Sums sums = sums_at(i);
      const V direct = load(dy_ + i) * inverse_power(sums.s),
              ratio = splat(-2 * weight_ * power_) * direct * load(x_ + i) / sums.s;
      store_first(direct, dy_ + i, count);
      store_first(ratio, ratios_ + i, count);
      if (has_means_) store_first(hn::Neg(ratio * sums.deviations), results_ + i, count);
    });
    if (has_means_) write(box, results_, call_.tensors[3]);

    for_each_vector(box, box, [&](int64_t i, int64_t count) HWY_ATTR {
      const V x = load(x_ + i);
      V sum = splat(T{0});
      for (const int64_t distance : blocks_.neighbours)
        sum = hn::MulAdd(load(ratios_ + i - distance), has_means_ ? x - load(means_ + i - distance) : x, sum);
      store_first(load(dy_ + i) + sum, results_ + i, count);
    });
    write(box, results_, call_.tensors[4]);
  }

 private:
  struct Sums {
    V s, deviations;
  };

  HWY_INLINE Sums sums_at(int64_t i) const {
    V squares = splat(T{0}), deviations = squares;
    for (const int64_t distance : blocks_.neighbours) {
      V deviation = load(x_ + i + distance);
      if (has_means_) {
        deviation =
            hn::IfThenZeroElse(load(inside_ + i + distance) == splat(T{0}), deviation - load(means_ + i));
        deviations = deviations + deviation;
      }
      squares = hn::MulAdd(deviation, deviation, squares);
    }
    return {hn::MulAdd(splat(weight_), squares, splat(offset_)), deviations};
  }

  HWY_INLINE V inverse_power(V s) const {
    if (power_ != T{0.75}) return exponential(splat(-power_) * logarithm(s));
    const V root = hn::Sqrt(s);
    return splat(T{1}) / (root * hn::Sqrt(root));
  }

  // Calls visit(place in scratch, lanes) for the vectors that cover a part of the box's block.
  template <class Visit>
  HWY_INLINE void for_each_vector(const Box& box, const Box& part, const Visit& visit) const {
    const Nest nest = blocks_.nest_over(part);
    const int64_t origin = blocks_.steps.offset(part) - blocks_.steps.offset(blocks_.padded(box));
    const int64_t step = nest[0].strides[0] == 1 ? lanes<T> : 1;
    for (int64_t sheet = 0; sheet < nest.elements(); sheet += nest[0].size * nest[1].size) {
      const int64_t first = origin + nest.offsets(sheet)[0];
      for (int64_t row = 0; row < nest[1].size; ++row) {
        for (int64_t i = 0; i < nest[0].size; i += step)
          visit(first + row * nest[1].strides[0] + i * nest[0].strides[0], std::min(step, nest[0].size - i));
      }
    }
  }

  View<T> view(const Box& box, T* memory) const {
    return View<T>::holding(blocks_.padded(box), blocks_.steps, memory);
  }

  void read(const Box& box, const View<const T>& from, T* to) const {
    const Box padded = blocks_.padded(box), real = blocks_.within_x(padded);
    if (real != padded) std::fill_n(to, blocks_.volume, T{0});
    copy_box(gemm_, real, from, view(box, to));
  }

  void read_inputs(const Box& box) const {
    static constexpr T one = 1;
    read(box, View<const T>(call_.tensors[0]), x_);
    if (!has_means_) return;
    read(box, View<const T>(call_.tensors[1]), means_);
    read(box, {{.channel_stride = 0}, &one}, inside_);
  }

  void write(const Box& box, T* from, const Tensor& to) const {
    blend_box(gemm_, box, static_cast<T>(call_.scalars.alpha), view(box, from),
              static_cast<T>(call_.scalars.beta), View<T>(to));
  }

  const LocalBlocks& blocks_;
  const Gemm<T>& gemm_;
  const Call& call_;
  bool has_means_;
  T weight_, power_, offset_;
  T *x_, *means_, *inside_, *dy_, *ratios_, *results_;
};

Offer offer(const Request& request, const Machine& machine) {
  const auto& norm = std::get<LocalNorm>(request.problem.operation);
  const bool is_forward = request.problem.pass == Pass::forward;
  return with_compute_type(norm.dtype, [&]<class T>(T) {
    const auto run = [=, blocks = LocalBlocks(norm, is_forward), gemm = gemm_for<T>(machine.simd),
                      cycles = 2 * flops(request.problem) / lanes<T>](const Call& call) {
      parallel_ranges(*call.executor, blocks.count(), cycles, [&](Range own, Arena scratch) {
        const Block<T> block(norm, blocks, gemm, call, scratch);
        for (int64_t i = own.begin; i < own.end; ++i)
          is_forward ? block.forward(blocks[i]) : block.backward(blocks[i]);
      });
    };
    return Offer{.seconds = seconds_to_stream(request, machine), .run = run};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_local_norm(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
