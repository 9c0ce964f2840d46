// Dropout: the forward pass draws the mask, and then both passes apply it.
//
// An element is dropped if its random number is below a threshold. A word's 32 numbers are compared with it
// together, a binary digit at a time, and each digit settles half of those that are left. So a few random
// words make one of the mask, where a number for each element would take 32.

#include <cmath>

#include "cpu/layers/algorithms.h"
#include "cpu/layers/cost.h"
#include "cpu/runtime/tasks.h"
#include "math/random_bits.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/layers/dropout.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/layers/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t words_at_once = 32;
using Words = std::array<uint32_t, words_at_once>;

// The loops over the words are left to the compiler's vectorizer.
HWY_FLATTEN Words dropped_from(int64_t first_word, uint64_t threshold, const Scalars& scalars) {
  Words dropped{}, undecided{};
  (threshold >> 32 != 0 ? dropped : undecided).fill(~0U);
  auto digits_left = static_cast<uint32_t>(threshold);
  const uint64_t seed = scalars.seed, step = scalars.step;
  for (uint32_t quad = 0, any = 1; digits_left != 0 && any != 0; ++quad, digits_left <<= 4) {
    any = 0;
    for (uint32_t i = 0; i < words_at_once; ++i) {
      const std::array digits = math::mask_digits(seed, step, static_cast<uint64_t>(first_word) | i, quad);
      ANYDNN_UNROLLED
      for (size_t k = 0; k < digits.size(); ++k) {
        const uint32_t wanted = 0 - (digits_left >> (31 - k) & 1);
        dropped[i] |= undecided[i] & wanted & ~digits[k];
        undecided[i] &= ~(wanted ^ digits[k]);
      }
      any |= undecided[i];
    }
  }
  return dropped;
}

void draw_mask(const Dropout& dropout, const Call& call) {
  const Mask mask(call.tensors[2]);
  const Range words{0, mask_words(dropout.x)};
  const int64_t tasks = task_count(*call.executor, 8 * static_cast<double>(words.size()));
  parallel_for(*call.executor, tasks, [&](int64_t task, Arena) {
    const auto threshold = static_cast<uint64_t>(std::llround(std::ldexp(dropout.probability, 32)));
    const Range own = words.part(task, tasks, words_at_once);
    for (int64_t first = own.begin; first < own.end; first += words_at_once) {
      const Words dropped = dropped_from(first, threshold, call.scalars);
      for (int64_t i = 0; i < own.piece(first, words_at_once).size(); ++i)
        mask.word(first + i) = ~dropped[static_cast<size_t>(i)];
    }
  });
  mask.word(words.end - 1) &= ~0U >> (-dropout.x.elements() & 31);
}

template <class T>
void run(const TileEngine<T>& engine, const Dropout& dropout, bool is_forward, const Call& call) {
  enum : size_t { output, input };
  if (is_forward) draw_mask(dropout, call);
  const Tensor places = bit_places(dropout.x, dropout.layout);
  TileOperands operands{{&call.tensors[1], &call.tensors[0]}, Mask(call.tensors[2])};
  PerOperand<Use> uses{blended(call.scalars.beta), Use::read};
  operands.tensors[mask_operand] = &places;
  uses[mask_operand] = Use::read;
  const auto visit = [&](const Tile<T>& tile) {
    const auto gain = static_cast<T>(dropout.probability < 1 ? 1 / (1 - dropout.probability) : 0);
    map_tile(tile, [gain, blend = Blend<T>(call.scalars)](const auto& at) HWY_ATTR {
      at.write(output, hn::IfThenElseZero(at.bits(), at.operand(input) * splat(gain)), blend);
    });
  };
  engine.map(*call.executor, operands, uses, 5.0 / lanes<T>, std::cref(visit));
}

Offer offer(const Request& request, const Machine& machine) {
  const auto& dropout = std::get<Dropout>(request.problem.operation);
  return with_compute_type(dropout.dtype, [&]<class T>(T) {
    return Offer{.seconds = seconds_to_stream(request, machine),
                 .run = std::bind_front(run<T>, TileEngine<T>(machine, bytes_of(request)), dropout,
                                        request.problem.pass == Pass::forward)};
  });
}

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

Offer offer_dropout(const Request& request, const Machine& machine) {
  return ANYDNN_FOR_SIMD(machine.simd, offer)(request, machine);
}

}  // namespace anydnn::cpu
#endif
