#include "cpu/gemm/pairs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/gemm/pairs.cc"
#include <hwy/foreach_target.h>  // before highway.h

#include "cpu/gemm/microkernel-inl.h"

HWY_BEFORE_NAMESPACE();
namespace anydnn::cpu::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_AVX3
struct Bf16Pairs {
  // Highway 1.0.3 has no target with these instructions, and the assembler needs none.
  static HWY_INLINE Vector<float> multiply_add(Vector<float> a, Vector<float> b, Vector<float> sum) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
  }

  static HWY_INLINE void store_narrowed(Vector<float> values, uint16_t* to, int64_t count) {
    const hn::Rebind<uint16_t, Tag<float>> halves;
    hn::Vec<decltype(halves)> codes;
    asm("vcvtneps2bf16 %1, %0" : "=v"(codes.raw) : "v"(values.raw));
    if (count >= lanes<float>) return hn::StoreU(codes, halves, to);
    // Stores under a mask of 16-bit lanes are slow.
    const hn::Half<Tag<float>> pairs;
    hn::BlendedStore(hn::BitCast(pairs, codes), hn::FirstN(pairs, static_cast<size_t>(count / 2)), pairs,
                     reinterpret_cast<float*>(to));
    if (count % 2 != 0) hn::BlendedStore(codes, hn::FirstN(halves, static_cast<size_t>(count)), halves, to);
  }
};

void pack_pairs(int64_t rows, int64_t columns, const Stored<const float>& from, const Panels<float> to,
                const Gemm<float>& gemm) {
  if (rows % 2 == 0 && has_pairs(from.transposed())) {
    return gemm.pack(rows / 2, columns, {from.matrix().data, 1, from.column_stride / 2}, to, 0);
  }
  const hn::RebindToUnsigned<Tag<float>> words;
  const hn::Rebind<uint16_t, Tag<float>> halves;
  const auto source = from.matrix<const uint16_t>();
  const auto load_row = [&](int64_t i, int64_t j) HWY_ATTR {
    const int64_t count = i < rows ? std::min(lanes<float>, columns - j) : 0;
    const uint16_t* const first = source.at(std::min(i, rows - 1), j).data;
    if (source.column_stride == 1) {
      return hn::PromoteTo(words,
                           hn::MaskedLoad(hn::FirstN(halves, static_cast<size_t>(count)), halves, first));
    }
    HWY_ALIGN uint32_t gathered[lanes<float>] = {};
    for (int64_t lane = 0; lane < count; ++lane) gathered[lane] = first[lane * source.column_stride];
    return hn::Load(words, gathered);
  };
  constexpr auto width = static_cast<uint64_t>(panel_width<float>);
  for (int64_t i = 0; i < rows; i += 2) {
    float* const row = to.data + i / 2 * panel_width<float>;
    const auto join = [&](int64_t j, auto first, auto second) HWY_ATTR {
      const auto column = static_cast<uint64_t>(j);
      store(hn::BitCast(Tag<float>(), hn::Or(first, hn::ShiftLeft<16>(second))),
            row + static_cast<int64_t>(column / width) * to.panel_stride + column % width);
    };
    const uint16_t* const first = source.at(i, 0).data;
    int64_t j = 0;
    for (const int64_t last = source.column_stride == 1 && i + 1 < rows ? columns - lanes<float> : -1;
         j <= last; j += lanes<float>) {
      join(j, hn::PromoteTo(words, hn::LoadU(halves, first + j)),
           hn::PromoteTo(words, hn::LoadU(halves, first + source.row_stride + j)));
    }
    for (; j < columns; j += lanes<float>) join(j, load_row(i, j), load_row(i + 1, j));
  }
}

const Pairs<float>* native_pairs() {
  static constexpr Pairs<float> kernels = {multiply<float, Bf16Pairs>, pack_pairs};
  return __builtin_cpu_supports("avx512bf16") ? &kernels : nullptr;
}
#else
[[maybe_unused]] const Pairs<float>* native_pairs() { return nullptr; }
#endif

}  // namespace
}  // namespace anydnn::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace anydnn::cpu {

template <>
const Pairs<float>* pairs_for(DataType dtype, Simd simd) {
  return dtype == DataType::bf16 ? ANYDNN_FOR_SIMD(simd, native_pairs)() : nullptr;
}

template <>
const Pairs<double>* pairs_for(DataType /*dtype*/, Simd /*simd*/) {
  return nullptr;
}

}  // namespace anydnn::cpu
#endif
