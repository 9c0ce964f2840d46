#include "check/values.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace anydnn::check {
namespace {

// Calls visit(index, offset) for each element, in row-major order.
void walk(const ConstTensor& tensor, const auto& visit) {
  const Dims& dims = tensor.dims();
  const Dims& strides = tensor.strides();
  const int64_t count = dims.elements();
  Dims place = Dims::filled(dims.rank(), 0);
  for (int64_t index = 0, offset = 0; index < count; ++index) {
    visit(index, offset);
    for (int axis = dims.rank() - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++place[axis] < dims[axis]) break;
      offset -= dims[axis] * strides[axis];
      place[axis] = 0;
    }
  }
}

// A 16-bit type, from its definition. The back ends convert by shifting bits instead.
struct HalfFormat {
  explicit HalfFormat(DataType dtype)
      : fraction_bits(dtype == DataType::bf16 ? 7 : 10),
        least_exponent(dtype == DataType::bf16 ? -126 : -14),
        infinity_code(0x7fff >> fraction_bits << fraction_bits) {}

  // That of the leading bit, but no less than the subnormal numbers have.
  int exponent_of(double magnitude) const {
    return std::clamp(std::ilogb(magnitude), least_exponent, 2 - least_exponent);
  }

  // Codes count up through the values, so a fraction that rounds up carries into the exponent.
  uint16_t encode(double value) const {
    if (std::isnan(value)) return 0x7fff;
    const int exponent = exponent_of(std::abs(value));
    const double steps = std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent));
    const double code =
        std::min<double>(((exponent - least_exponent) << fraction_bits) + steps, infinity_code);
    return static_cast<uint16_t>(code + (std::signbit(value) ? 0x8000 : 0));
  }

  double decode(uint16_t bits) const {
    const int code = bits & 0x7fff, doublings = std::max(0, (code >> fraction_bits) - 1);
    if (code > infinity_code) return std::numeric_limits<double>::quiet_NaN();
    const double magnitude = code == infinity_code ? HUGE_VAL
                                                   : std::ldexp(code - (doublings << fraction_bits),
                                                                least_exponent + doublings - fraction_bits);
    return bits == code ? magnitude : -magnitude;
  }

  int fraction_bits, least_exponent, infinity_code;
};

bool is_half(DataType dtype) { return dtype == DataType::bf16 || dtype == DataType::f16; }

}  // namespace

double rounded(double value, DataType dtype) {
  if (!is_half(dtype)) return dtype == DataType::f32 ? static_cast<float>(value) : value;
  const HalfFormat format(dtype);
  return format.decode(format.encode(value));
}

double storage_error(double value, DataType dtype) {
  if (!is_half(dtype)) return 0;
  const HalfFormat format(dtype);
  return std::ldexp(0.5, format.exponent_of(std::abs(value)) - format.fraction_bits);
}

reference::Values read_values(const ConstTensor& tensor) {
  reference::Values values{tensor.dims(), std::vector<double>(static_cast<size_t>(tensor.dims().elements()))};
  const DataType dtype = tensor.dtype();
  walk(tensor, [&](int64_t index, int64_t offset) {
    values[index] = dtype == DataType::i32   ? tensor.data<int32_t>()[offset]
                    : is_half(dtype)         ? HalfFormat(dtype).decode(tensor.data<uint16_t>()[offset])
                    : dtype == DataType::f64 ? tensor.data<double>()[offset]
                                             : tensor.data<float>()[offset];
  });
  return values;
}

void write_values(const reference::Values& values, const Tensor& tensor) {
  const DataType dtype = tensor.dtype();
  walk(tensor, [&](int64_t index, int64_t offset) {
    if (is_half(dtype)) {
      tensor.data<uint16_t>()[offset] = HalfFormat(dtype).encode(values[index]);
    } else if (dtype == DataType::i32) {
      tensor.data<int32_t>()[offset] = std::isnan(values[index]) ? -1 : static_cast<int32_t>(values[index]);
    } else if (dtype == DataType::f64) {
      tensor.data<double>()[offset] = values[index];
    } else {
      tensor.data<float>()[offset] = static_cast<float>(values[index]);
    }
  });
}

}  // namespace anydnn::check
