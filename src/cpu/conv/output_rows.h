#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/conv/correlation.h"
#include "cpu/conv/strips.h"

namespace anydnn::cpu {

// Points the rows of C at the output's pixels, or at a copy in which the blocks of the sum add up.
template <class T>
class OutputRows {
 public:
  OutputRows(const Gemm<T>& gemm, bool pairs, const Destination<T>& output, int64_t columns, int64_t blocks,
             int64_t strip_rows, Arena& scratch)
      : gemm_(gemm),
        output_(output),
        narrows_(pairs && blocks == 1 && output.beta == 0 && !output.needs_completing() &&
                 has_pairs(output.image)),
        blocks_(blocks),
        stage_(terms_per_stage(blocks)),
        pitch_(spread_stride<T>(columns)),
        slot_size_(strip_rows * pitch_),
        slots_(blocks == 1 || blocks > stage_ ? 1 : std::max<int64_t>(1, most_copied / slot_size_)),
        copy_(narrows_ || (output.image.has_rows() && blocks <= stage_)
                  ? nullptr
                  : scratch.take<T>(slots_ * slot_size_)),
        total_(blocks > stage_ ? scratch.take<T>(slot_size_) : nullptr),
        rows_(scratch.take<T*>(strip_rows)) {}

  // How many strips may be part of the way through their sums. Each packing of the filter serves that many.
  int64_t strips_at_once() const { return copy_ == nullptr || blocks_ == 1 ? max_elements : slots_; }

  void aim(Product<T>& product, const Strip& strip, int64_t index, Range columns, int64_t block) const {
    product.c_rows = rows_;
    product.streams = blocks_ == 1 && output_.streams(columns.begin, columns.size());
    product.narrows = narrows_;
    product.beta = block % stage_ != 0 ? 1 : copy_ == nullptr ? output_.beta : 0;
    if (copy_ != nullptr) return point(0, strip.rows, slot(index));
    int64_t row = 0;
    for (const Run& run : strip.runs) {
      const Matrix<T> pixels = output_.image.row_from(run.image, run.start, columns.begin).matrix();
      point(row, run.length, {pixels.data, narrows_ ? pixels.row_stride / 2 : pixels.row_stride});
      row += run.length;
    }
  }

  // The microkernel fetches what it writes itself.
  void fetch(Fetcher& fetcher, const Strip& strip, Range columns, int64_t block) const {
    if (block + 1 < blocks_) return;
    for (const Run& run : strip.runs) {
      if (copy_ != nullptr || narrows_) fetch_box(fetcher, box_of(run, columns), output_.image);
      if (output_.z.present()) fetch_box(fetcher, box_of(run, columns), output_.z);
    }
  }

  // After each product.
  void finish(const Strip& strip, int64_t index, Range columns, int64_t block) const {
    const bool is_last = block + 1 == blocks_;
    if (total_ != nullptr && (is_last || (block + 1) % stage_ == 0)) {
      gemm_.blend(strip.rows, columns.size(), 1, slot(index), block < stage_ ? 0 : 1, {total_, pitch_});
    }
    if (!is_last || (copy_ == nullptr && !output_.needs_completing())) return;
    T* values = total_ != nullptr ? total_ : slot(index).data;
    for (const Run& run : strip.runs) {
      const Box box = box_of(run, columns);
      if (copy_ == nullptr) {
        output_.complete(gemm_, box, output_.image);
      } else {
        output_.write(gemm_, box, View<T>::holding(box, {.strides = {0, 0, pitch_}}, values));
        values += run.length * pitch_;
      }
    }
  }

 private:
  static constexpr int64_t most_copied = (448 << 10) / sizeof(T);

  Matrix<T> slot(int64_t index) const { return {copy_ + index % slots_ * slot_size_, pitch_}; }

  void point(int64_t first_row, int64_t count, Matrix<T> to) const {
    gemm_.point(rows_ + first_row, count, to.data, to.row_stride);
  }

  const Gemm<T>& gemm_;
  const Destination<T>& output_;
  bool narrows_;  // the microkernel writes bf16 itself
  int64_t blocks_, stage_, pitch_, slot_size_, slots_;
  T *copy_, *total_;
  T** rows_;
};

}  // namespace anydnn::cpu
