// The GEMM core on bf16, where the CPU multiplies it natively and twice as fast.
//
// Two elements that follow each other along the sum fill the place of one float, in A and in B. So a Product
// stays as it is, with its depth counted in pairs. The sums are f32.
#pragma once

#include "anydnn/tensor.h"
#include "cpu/gemm/gemm.h"

namespace anydnn::cpu {

template <class T>
struct Pairs {
  void (*multiply)(const Product<T>& product);
  // Joins each two rows of bf16 into one row of the panels. An odd one out is paired with zeros.
  void (*pack)(int64_t rows, int64_t columns, const Stored<const T>& from, Panels<T> to, const Gemm<T>& gemm);
};

// Null unless the type is bf16, and both the target and the CPU have the instruction.
template <class T>
const Pairs<T>* pairs_for(DataType dtype, Simd simd);

// Whether the rows of a bf16 matrix can be read as pairs where they lie.
template <class T>
bool has_pairs(const Stored<T>& matrix) {
  return matrix.column_stride == 1 && matrix.row_stride % 2 == 0 &&
         reinterpret_cast<uintptr_t>(matrix.data) % sizeof(T) == 0;
}

}  // namespace anydnn::cpu
