#include "core/footprint.h"

#include <algorithm>
#include <array>

#include "core/errors.h"
#include "core/integers.h"

namespace anydnn {

void check_dims(std::string_view name, const Dims& dims) {
  int64_t elements = 1;
  for (const int64_t size : dims) {
    if (size < 0) reject("{} {} has a negative dimension.", name, dims);
    if (__builtin_mul_overflow(elements, std::max<int64_t>(size, 1), &elements) || elements > max_elements) {
      reject("{} {} is too large: a tensor has at most 2^48 elements.", name, dims);
    }
  }
}

Footprint checked_footprint(std::string_view name, const ConstTensor& tensor) {
  const Dims& dims = tensor.dims();
  const Dims& strides = tensor.strides();
  if (strides.rank() != dims.rank()) {
    reject("{} {} needs {} strides, but has {}.", name, dims, dims.rank(), strides);
  }
  if (std::ranges::find(dims, 0) != dims.end()) return {};

  const auto origin = reinterpret_cast<uintptr_t>(tensor.data());
  const size_t element_bytes = size_of(tensor.dtype());
  if (origin == 0) reject("{} {} has a null pointer.", name, dims);
  if ((origin & (element_bytes - 1)) != 0) {
    reject("{} is not aligned to its {}-byte elements.", name, element_bytes);
  }

  struct Step {
    int64_t length, reach;
  };
  std::array<Step, Dims::max_rank> steps;  // the shortest first
  size_t count = 0;
  int64_t below = 0, above = 0;
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (dims[axis] == 1) continue;
    int64_t reach = 0;
    if (__builtin_mul_overflow(dims[axis] - 1, strides[axis], &reach) ||
        reach > max_elements - above - below || reach < above + below - max_elements) {
      reject("{} {} with strides {} spans more than 2^48 elements.", name, dims, strides);
    }
    (reach < 0 ? below : above) += std::abs(reach);
    const Step step{std::abs(strides[axis]), std::abs(reach)};
    size_t place = count++;
    for (; place > 0 && steps[place - 1].length > step.length; --place) steps[place] = steps[place - 1];
    steps[place] = step;
  }

  Footprint footprint{.begin = origin - static_cast<size_t>(below) * element_bytes,
                      .end = origin + static_cast<size_t>(above + 1) * element_bytes,
                      .origin = origin};
  int64_t covered = 1;
  for (const Step& step : std::span(steps).first(count)) {
    footprint.distinct &= step.length >= covered;
    footprint.dense &= step.length == covered;
    covered += step.reach;
  }
  return footprint;
}

bool same_strides(const ConstTensor& a, const ConstTensor& b) {
  for (int axis = 0; axis < a.dims().rank(); ++axis) {
    if (a.dims()[axis] > 1 && a.strides()[axis] != b.strides()[axis]) return false;
  }
  return true;
}

}  // namespace anydnn
