#include "ops/ctc.h"

#include "core/errors.h"
#include "core/footprint.h"
#include "ops/operand.h"

namespace anydnn {

void Rules<Ctc>::normalize(Ctc& ctc) {
  // Within these, a sample fits in a thread's scratch.
  constexpr int64_t most_frames = 1 << 20, most_classes = 1 << 16, most_labels = 2048;
  check_shape("x", ctc.x, 3, 3);
  if (ctc.x[0] > most_frames || ctc.x[2] < 1 || ctc.x[2] > most_classes)
    reject("x {} needs at most {} frames, and from 1 to {} classes.", ctc.x, most_frames, most_classes);
  if (ctc.labels < 0 || ctc.labels > most_labels)
    reject("labels is {}, but must be from 0 to {}.", ctc.labels, most_labels);
  if (ctc.blank < 0 || ctc.blank >= ctc.x[2])
    reject("blank is {}, but must be from 0 to {}.", ctc.blank, ctc.x[2] - 1);
  check_dims("labels", {ctc.x[1], ctc.labels});
}

std::vector<Operand> Rules<Ctc>::operands(const Ctc& ctc, Pass pass) {
  const Operands tensor{ctc.dtype}, small{computed_type(ctc.dtype)};
  const Dims batch{ctc.x[1]};
  std::vector<Operand> all{tensor("x", ctc.x), integers("labels", {ctc.x[1], ctc.labels}),
                           integers("label_lengths", batch), integers("lengths", batch),
                           small("loss", batch, Access::write)};
  if (pass == Pass::forward) return all;
  all.back().optional = true;
  all.insert(all.end(), {optional(small("dloss", batch)), tensor("dx", ctc.x, Access::blend)});
  return all;
}

void Rules<Ctc>::check_values(const Ctc& ctc, Pass /*pass*/, std::span<const Tensor> tensors) {
  const Tensor &labels = tensors[1], &label_lengths = tensors[2];
  check_lengths("label_lengths", label_lengths, ctc.labels);
  check_lengths("lengths", tensors[3], ctc.x[0]);
  for (int64_t n = 0; n < ctc.x[1]; ++n) {
    for (int64_t i = 0; i < label_lengths.data<int32_t>()[n * label_lengths.strides()[0]]; ++i) {
      const int32_t label = labels.data<int32_t>()[n * labels.strides()[0] + i * labels.strides()[1]];
      if (label < 0 || label >= ctc.x[2] || label == ctc.blank) {
        reject("labels[{}, {}] is {}, but must be from 0 to {} and not the blank, {}.", n, i, label,
               ctc.x[2] - 1, ctc.blank);
      }
    }
  }
}

double Rules<Ctc>::flops(const Ctc& ctc, Pass pass) {
  return (pass == Pass::forward ? 1 : 2) * static_cast<double>(ctc.x[0] * ctc.x[1]) *
         static_cast<double>(4 * ctc.x[2] + 10 * (2 * ctc.labels + 1));
}

}  // namespace anydnn
