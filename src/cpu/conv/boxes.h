// Cutting a batch of outputs into boxes that fit the cache, each with the window of input that it reads.
#pragma once

#include <array>
#include <cstdint>

#include "cpu/conv/job.h"

namespace anydnn::cpu {

// Along one axis, position q reads the input from q * stride + first to `span` further on.
// In backward data, a position is one element of each phase.
struct Reach {
  int64_t positions, stride, first, span;

  int64_t window_of(int64_t count) const { return (count - 1) * stride + span + 1; }
};

std::array<Reach, 3> reaches_of(const ConvJob& job);

class Boxes {
 public:
  // Images, depth, height and width.
  using Sizes = std::array<int64_t, 4>;

  // What each position of a box and each pixel of its window take, in any unit, and how much there is.
  // Boxes keep within `wanted` while they are much larger than their overlap, and beyond that within `most`.
  struct Budget {
    double per_position, per_window_pixel, wanted, most;
    int64_t most_positions;
  };

  Boxes(int64_t batch, const std::array<Reach, 3>& reaches, const Sizes& sizes);
  Boxes(int64_t batch, const std::array<Reach, 3>& reaches, const Budget& budget);
  Boxes(const ConvJob& job, const Budget& budget) : Boxes(job.forward.batch, reaches_of(job), budget) {}

  // Shrinks the boxes by less than half, if that makes their positions a multiple of `grain`.
  void align(int64_t grain);

  // Thinner ones, until there are that many. The width stays as it is.
  Boxes at_least(int64_t wanted) const;

  // False if not even one position does.
  bool fit() const { return fit_; }
  int64_t count() const { return counts_[0] * counts_[1] * counts_[2] * counts_[3]; }

  // How many would hold all positions, if each were as large as the first.
  double filled() const {
    return real(totals_[0] * totals_[1] * totals_[2] * totals_[3]) /
           real(sizes_[0] * sizes_[1] * sizes_[2] * sizes_[3]);
  }

  // The first is the largest.
  Box operator[](int64_t index) const;
  // It may reach into the padding.
  Box window_of(const Box& box) const;

  // That of a box, less the rows that the box before it has.
  Box fresh_window_of(int64_t index) const;

  // The pixels of the first box's window, for each of its positions.
  double overlap() const { return real(window_of((*this)[0]).pixels()) / real((*this)[0].pixels()); }

 private:
  bool shrink(size_t axis, int64_t least, const Budget& budget, double limit);

  std::array<Reach, 3> reaches_;
  Sizes totals_, sizes_, counts_{};
  bool fit_ = true;
};

// The pixels that a box of positions has in the output, over all phases.
Box outputs_of(const ConvJob& job, Box box);

// The most positions that leave work of `cycles` enough tasks for many cores, each still worth handing over.
int64_t positions_per_task(const ConvJob& job, double cycles);

// A copy of a window, with zeros where it lies outside the image. `to` holds it in `size` elements from
// `room` on.
template <class T>
void copy_window(const Gemm<T>& gemm, const Box& window, const Point& image_sizes,
                 const std::type_identity_t<View<const T>>& image, const View<T>& to, T* room, int64_t size) {
  const Box real = window.within(image_sizes);
  if (real != window) std::fill_n(room, size, T{0});
  copy_box(gemm, real, image, to);
}

}  // namespace anydnn::cpu
