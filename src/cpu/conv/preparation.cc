// What prepared weights have in common, whatever the algorithm.

#include "cpu/conv/algorithms.h"
#include "cpu/conv/correlation.h"
#include "cpu/runtime/tasks.h"
#include "math/batch_norm.h"

namespace anydnn::cpu {
namespace {

template <class T>
void copy_filter(const ConvJob& job, Simd simd, const Call& call) {
  compute([&] {
    copy_box(gemm_for<T>(simd), whole_filter(job), correlated_filter<T>(job, call),
             copied_filter<T>(job, call));
  });
}

template <class T>
void fold_norm(const Call& call, double epsilon, ChannelNorm* norm) {
  compute([&] {
    for (int64_t k = 0; k < call.tensors[0].dims()[0]; ++k) {
      const auto of = [&](size_t operand) -> double {
        return call.tensors[operand].data<T>()[k * call.tensors[operand].strides()[0]];
      };
      norm[k] = {.mean = of(2), .gain = of(0) * math::inverse_deviation(of(3), epsilon), .bias = of(1)};
    }
  });
}

}  // namespace

void add_preparation(Offer& offer, const Conv& conv, const ConvJob& job, const Machine& machine) {
  offer.fold = job.dtype == DataType::f64 ? fold_norm<double> : fold_norm<float>;
  if (!offer.prepare) {
    offer.prepared_format = is_copied_by_rows(job) ? "a copy by rows" : "a copy";
    offer.prepared_bytes = static_cast<size_t>(conv.w.elements()) * size_of(job.dtype);
    offer.prepare = [job, simd = machine.simd](const Call& call) {
      with_compute_type(job.dtype, [&]<class T>(T) { copy_filter<T>(job, simd, call); });
    };
  }
  offer.prepared_format += fmt::format(", w={} groups={} mode={} transposed={} dtype={}", to_string(conv.w),
                                       job.groups, to_string(job.mode), job.transposed, to_string(job.dtype));
}

}  // namespace anydnn::cpu
