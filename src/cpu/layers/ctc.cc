// The CTC loss and its gradient by the forward-backward recursion (Graves, Fernandez, Gomez and Schmidhuber,
// 2006).
//
// A sample's states are its labels, with a blank before, between and after them. A row holds the logarithm of
// each state's weight at one frame, in double, with a state in each lane. Dividing a frame's probabilities
// by their sum changes every path alike, so the recursion only takes the largest off the logits.
//
// The backward sweep needs the forward one's rows in reverse. If they do not all fit in scratch, it keeps the
// row in the middle, and makes each half again when its turn comes.

#include <cmath>
#include <span>

#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"
#include "cpu/runtime/tasks.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/ctc.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/layers/reduced-inl.h"
#include "cpu/simd/functions-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

constexpr double never = -HUGE_VAL;
// Impossible states on both sides of a row.
constexpr int64_t margin = 8;

template <class T>
T& element(const Tensor& tensor, int64_t index) {
  return tensor.data<T>()[index * tensor.strides()[0]];
}

template <class T, class Formula>
void map_row(T* values, int64_t count, const Formula& formula) {
  map_tile(Tile<T>{1, count, {values}},
           [=](const auto& at) HWY_ATTR { at.write(0, formula(at.operand(0))); });
}

// A finite one, so that a row of minus infinities stays that when it is taken off.
template <class T>
T largest_of(T* values, int64_t count) {
  const auto itself = [](const auto& at) HWY_ATTR { return std::array{at.operand(0)}; };
  return std::max(std::numeric_limits<T>::lowest(),
                  Reduced<T, 1, Largest>({1, count, {values}}, {}, itself)[0][0]);
}

// Replaces logarithms with their numbers' ratios to the largest, and returns the sum of those.
template <class T>
double exponentiate(T* values, int64_t count, T largest) {
  map_row(values, count, [=](Vector<T> value) HWY_ATTR { return exponential(value - splat(largest)); });
  // The ones are kept apart, since the loss of a confident prediction is all in the other terms.
  const auto terms = [](const auto& at) HWY_ATTR {
    const Vector<T> ratio = at.operand(0);
    return std::array{hn::IfThenElseZero(ratio == splat(T{1}), ratio),
                      hn::IfThenZeroElse(ratio == splat(T{1}), ratio)};
  };
  double sum = 0;
  for (int64_t first = 0; first < count; first += tile_elements) {
    const Reduced<T, 2> sums({1, std::min(tile_elements, count - first), {values + first}}, {}, terms);
    sum += double{sums[0][0]} + sums[1][0];
  }
  return sum;
}

template <class T>
class Sample {
 public:
  Sample(const Ctc& ctc, const Moves<T>& moves, const Call& call, int64_t index, Arena scratch)
      : ctc_(ctc),
        moves_(moves),
        call_(call),
        index_(index),
        frames_(element<int32_t>(call.tensors[3], index)),
        states_(2 * element<int32_t>(call.tensors[2], index) + 1),
        pitch_(round_up(states_, margin) + 2 * margin),
        frame_(scratch.take<T>(ctc.x[2])),
        classes_(scratch.take<int64_t>(states_)),
        skips_(take_row(scratch)),
        later_(take_row(scratch)),
        spare_(take_row(scratch)),
        capacity_(std::min(frames_ + 2, rows_bytes / Arena::bytes_for<double>(pitch_))),
        rows_(scratch.take<double>(capacity_ * pitch_) + margin) {
    const Tensor& labels = call.tensors[1];
    for (int64_t s = 0; s < states_; ++s) {
      classes_[s] = s % 2 == 0
                        ? ctc.blank
                        : labels.data<int32_t>()[index * labels.strides()[0] + s / 2 * labels.strides()[1]];
      if (s >= 2 && classes_[s] != classes_[s - 2]) skips_[s] = 0;
      // A label that repeats needs a blank before it.
      if (s % 2 == 1) fewest_frames_ += s >= 2 && classes_[s] == classes_[s - 2] ? 2 : 1;
    }
    for (int64_t i = 0; i < capacity_; ++i) std::fill_n(row(i) - margin, margin, never);
  }

  void run(bool wants_gradient) {
    // Before the first frame, all weight is on the first blank.
    std::fill_n(row(0), pitch_ - margin, never);
    row(0)[0] = 0;
    const bool keeps_rows = wants_gradient && frames_ < capacity_;
    const double* last = row(0);
    double loss = 0;
    for (int64_t t = 0; t < frames_; ++t) {
      double* const next = row(keeps_rows ? t + 1 : 1 + t % 2);
      loss -= advance(std::exchange(last, next), t, next);
      if (!wants_gradient) loss += normalize_frame();
    }
    std::array ends{last[states_ - 1], last[states_ - 2]};
    const double largest = largest_of(ends.data(), 2), sum = exponentiate(ends.data(), 2, largest);
    const bool is_possible = frames_ >= fewest_frames_ && sum != 0;
    loss -= largest + std::log(sum);

    if (wants_gradient && is_possible) {
      later_[states_ - 1] = 0;
      loss += keeps_rows ? sweep_back({0, frames_}, 0) : go_back({0, frames_}, 0);
    }
    if (wants_gradient) std::fill_n(frame_, ctc_.x[2], T{0});
    for (int64_t t = is_possible ? frames_ : 0; t < ctc_.x[0] && wants_gradient; ++t) write_gradient(t, 1);
    if (loss < 0) loss = 0;
    if (!is_possible) loss = ctc_.zero_infinity ? 0 : HUGE_VAL;
    if (call_.tensors[4].present()) element<T>(call_.tensors[4], index_) = static_cast<T>(loss);
  }

 private:
  static constexpr int64_t rows_bytes = 1200 << 10;

  double* take_row(Arena& scratch) const {
    double* const memory = scratch.take<double>(pitch_);
    std::fill_n(memory, pitch_, never);
    return memory + margin;
  }
  double* row(int64_t index) const { return rows_ + index * pitch_; }

  Stored<T> frame_of(const Tensor& tensor, int64_t t) const {
    return last_two_axes<T>(tensor, t * tensor.strides()[0]).at(index_, 0);
  }

  // As logits.
  void read_frame(int64_t t) {
    moves_.copy(1, ctc_.x[2], frame_of(call_.tensors[0], t), {frame_});
    if (ctc_.probabilities)
      map_row(frame_, ctc_.x[2], [](Vector<T> value) HWY_ATTR { return logarithm(value); });
    top_logit_ = largest_of(frame_, ctc_.x[2]);
  }

  // Leaves the frame's probabilities, and returns the logarithm of their sum relative to the largest.
  double normalize_frame() const {
    const double sum = exponentiate(frame_, ctc_.x[2], top_logit_);
    map_row(frame_, ctc_.x[2],
            [inverse = static_cast<T>(1 / sum)](Vector<T> value) HWY_ATTR { return value * splat(inverse); });
    return std::log(sum);
  }

  // Each state gathers from itself, from the one `direction` away, and where a blank may be skipped from the
  // next.
  void gather(const double* from, int64_t direction, double* to) const {
    using V = Vector<double>;
    const double* const skips = skips_ + (direction > 0 ? 2 : 0);
    for (int64_t s = 0; s < states_; s += lanes<double>) {
      const V own = load(from + s), next = load(from + s + direction),
              skipped = load(from + s + 2 * direction) + load(skips + s);
      const V largest =
          hn::Max(hn::Max(own, next), hn::Max(skipped, splat(std::numeric_limits<double>::lowest())));
      store(largest + logarithm(exponential(own - largest) + exponential(next - largest) +
                                exponential(skipped - largest)),
            to + s);
    }
    std::fill_n(to + states_, margin, never);
  }

  // Adds the frame's logits. Returns what it has taken off to keep the numbers small, and so precise.
  double emit(double* weights) const {
    const double largest = largest_of(weights, states_);
    for (int64_t s = 0; s < states_; ++s)
      weights[s] = (weights[s] - largest) + (double{frame_[classes_[s]]} - top_logit_);
    return largest;
  }

  double advance(const double* from, int64_t t, double* to) {
    read_frame(t);
    gather(from, -1, to);
    return emit(to);
  }

  // Both write the gradient of some frames, the last first, and return the sum of their normalize_frame().
  // Row `base` is the one before the first frame; here those after it are free.
  double go_back(Range frames, int64_t base) {
    const int64_t free = capacity_ - base - 1,
                  steps = frames.size() <= free ? frames.size() : frames.size() / 2;
    const bool fits = steps == frames.size();
    const double* last = row(base);
    for (int64_t i = 0; i < steps; ++i) {
      double* const next = row(base + 1 + (fits ? i : (steps - 1 - i) % 2));
      advance(std::exchange(last, next), frames.begin + i, next);
    }
    if (fits) return sweep_back(frames, base);
    const double of_later = go_back({frames.begin + steps, frames.end}, base + 1);
    return of_later + go_back({frames.begin, frames.begin + steps}, base);
  }

  // Here they hold the frames.
  double sweep_back(Range frames, int64_t base) {
    const Tensor& dloss = call_.tensors[5];
    double normalizers = 0;
    for (int64_t t = frames.end - 1; t >= frames.begin; --t) {
      double* const shares = row(base + 1 + t - frames.begin);
      gather(later_, 1, spare_);
      std::swap(later_, spare_);
      for (int64_t s = 0; s < states_; ++s) shares[s] += later_[s];
      const double inverse = 1 / exponentiate(shares, states_, largest_of(shares, states_));

      read_frame(t);
      emit(later_);
      normalizers += normalize_frame();
      double of_blank = 0;
      for (int64_t s = 0; s < states_; s += 2) of_blank += shares[s];
      frame_[ctc_.blank] -= static_cast<T>(of_blank * inverse);
      for (int64_t s = 1; s < states_; s += 2) frame_[classes_[s]] -= static_cast<T>(shares[s] * inverse);
      write_gradient(t, dloss.present() ? element<T>(dloss, index_) : 1);
    }
    return normalizers;
  }

  void write_gradient(int64_t t, T factor) const {
    const Blend<T> blend(call_.scalars);
    moves_.blend(1, ctc_.x[2], blend.alpha * factor, {frame_}, blend.beta, frame_of(call_.tensors[6], t));
  }

  const Ctc& ctc_;
  const Moves<T>& moves_;
  const Call& call_;
  int64_t index_, frames_, states_, pitch_, fewest_frames_ = 0;
  T* frame_;
  T top_logit_ = 0;
  int64_t* classes_;
  double *skips_, *later_, *spare_;  // later_: the weight of the ways from a state to the end
  int64_t capacity_;
  double* rows_;
};

Offer offer(const Request& request, const Machine& machine) {
  const auto& ctc = std::get<Ctc>(request.problem.operation);
  return with_compute_type(ctc.dtype, [&]<class T>(T) {
    const auto run = [ctc, moves = &moves_for<T>(machine.simd), cycles = flops(request.problem) / 2,
                      wants_gradient = request.problem.pass == Pass::backward](const Call& call) {
      parallel_ranges(*call.executor, ctc.x[1], cycles, [&](Range own, Arena scratch) {
        for (int64_t n = own.begin; n < own.end; ++n)
          Sample<T>(ctc, *moves, call, n, scratch).run(wants_gradient);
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

Offer offer_ctc(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
