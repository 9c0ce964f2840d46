// Stretches of a mask, which need not start or end with one of its words.
#pragma once

#include <cstdint>

#include "anydnn/tensor.h"

namespace anydnn::cpu {

class Mask {
 public:
  explicit Mask(const Tensor& words)
      : words_(words.data<uint32_t>()), stride_(words.present() ? words.strides()[0] : 0) {}

  uint32_t& word(int64_t index) const { return words_[index * stride_]; }

  // Between `count` bits from `first` on, and those of a buffer from `place` on. The buffer has a spare word.
  // Reading keeps the buffer's earlier bits. Threads may write different bits of a word at once.
  void read(int64_t first, int64_t count, uint32_t* buffer, int64_t place) const;
  void write(int64_t first, int64_t count, const uint32_t* buffer, int64_t place) const;

 private:
  bool are_whole_words(int64_t first, int64_t count, int64_t place) const {
    return stride_ == 1 && (first | count | place) % 32 == 0;
  }

  uint32_t* words_;
  int64_t stride_;
};

// Stands for a mask in a loop nest. Its strides count bits, and it has no data.
inline Tensor bit_places(const Dims& dims, Layout layout) {
  return {nullptr, DataType::i32, dims, dense_strides(dims, layout)};
}

}  // namespace anydnn::cpu
