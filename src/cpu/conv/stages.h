#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/gemm/gemm.h"
#include "cpu/runtime/arena.h"

namespace anydnn::cpu {

// Adds up a number of products in stages, so that no running sum grows long.
template <class T>
class Stages {
 public:
  // There will be no more than `terms`.
  Stages(const Gemm<T>& gemm, int64_t terms, T* total, int64_t size, Arena& scratch)
      : gemm_(gemm),
        size_(size),
        length_(terms_per_stage(terms)),
        total_(total),
        stage_(terms > length_ ? scratch.take<T>(size) : total) {}

  // Where the next product goes, and what it keeps of the sums there.
  T* sums() const { return stage_; }
  T beta() const { return done_ % length_ == 0 ? 0 : 1; }

  void advance() {
    if (++done_ % length_ == 0) end_stage();
  }

  void finish() const {
    if (done_ == 0) std::fill_n(total_, size_, T{0});
    if (done_ % length_ != 0) end_stage();
  }

 private:
  void end_stage() const {
    if (stage_ != total_) gemm_.blend(1, size_, 1, {stage_}, done_ <= length_ ? 0 : 1, {total_});
  }

  const Gemm<T>& gemm_;
  int64_t size_, length_, done_ = 0;
  T *total_, *stage_;
};

}  // namespace anydnn::cpu
