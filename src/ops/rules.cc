#include "ops/rules.h"

#include "core/errors.h"
#include "core/footprint.h"
#include "core/integers.h"

namespace anydnn {

void check_shape(std::string_view name, const Dims& dims, int least_rank, int most_rank) {
  if (dims.rank() < least_rank || dims.rank() > most_rank) {
    const std::string ranks =
        least_rank == most_rank ? std::to_string(least_rank) : fmt::format("{} to {}", least_rank, most_rank);
    reject("{} {} has {} dimensions, but needs {}.", name, dims, dims.rank(), ranks);
  }
  check_dims(name, dims);
}

void normalize_per_axis(std::string_view name, Dims& values, int axes, int64_t least) {
  if (values.rank() == 1) values = Dims::filled(axes, values[0]);
  if (values.rank() != axes) {
    reject("{} {} needs one value for each of the {} spatial axes, or one for them all.", name, values, axes);
  }
  for (const int64_t value : values) {
    if (value < least || value > max_step) {
      reject("{} {} holds {}, but its values must be from {} to 2^31 - 1.", name, values, value, least);
    }
  }
}

void check_lengths(std::string_view name, const Tensor& lengths, int64_t most) {
  for (int64_t i = 0; i < lengths.dims()[0]; ++i) {
    const int32_t length = lengths.data<int32_t>()[i * lengths.strides()[0]];
    if (length < 0 || length > most) reject("{}[{}] is {}, but must be from 0 to {}.", name, i, length, most);
  }
}

int64_t window_positions(const Dims& x, int axis, int64_t window_span, int64_t stride, int64_t before,
                         int64_t after) {
  const int64_t padded = x[axis] + before + after;
  if (window_span > padded) {
    reject("on axis {} the window spans {}, but x {} has only {} there with its padding of {}.", axis,
           window_span, x, padded,
           before == after ? std::to_string(before) : fmt::format("{} and {}", before, after));
  }
  return (padded - window_span) / stride + 1;
}

}  // namespace anydnn
