#include "conv_inputs.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <random>
#include <tuple>

#include <fmt/core.h>

#include "check/values.h"

namespace anydnn::bench {
namespace {

size_t bytes_of(const ConstTensor& tensor) {
  return static_cast<size_t>(tensor.dims().elements()) * size_of(tensor.dtype());
}

// Seeded values for a tensor to repeat. Their number is prime, so that no axis is in step with it.
const Array& pattern(DataType dtype, check::Data data, uint64_t seed) {
  static std::map<std::tuple<DataType, check::Data, uint64_t>, Array> patterns;
  Array& array = patterns[{dtype, data, seed}];
  if (!array.present()) {
    const Problem row = parse_problem(fmt::format("conv x=1x1x262139 w=1x1x1 dtype={}", to_string(dtype)));
    const reference::Values values = check::make_inputs(row, {.seed = seed, .data = data}).operands.front();
    array = Array(Context(Device::cpu), values.dims, Layout::nchw, dtype);
    check::write_values(values, array);
  }
  return array;
}

void repeat(const ConstTensor& pattern, const Tensor& tensor) {
  const size_t period = bytes_of(pattern), bytes = bytes_of(tensor);
  for (size_t done = 0; done < bytes; done += period) {
    std::memcpy(tensor.data<std::byte>() + done, pattern.data(), std::min(period, bytes - done));
  }
}

void read_file(const std::string& path, const Tensor& tensor) {
  std::ifstream file(path, std::ios::binary);
  if (!file.read(tensor.data<char>(), static_cast<std::streamsize>(bytes_of(tensor)))) {
    throw std::runtime_error(fmt::format("cannot read {} bytes from {}", bytes_of(tensor), path));
  }
}

// Far above what the locality guard lets through, and finite in every type.
void plant_outliers(double share, const Tensor& tensor) {
  const reference::Values outlier{{1}, {60000}};
  const auto elements = static_cast<uint64_t>(tensor.dims().elements());
  const int64_t pixels = tensor.dims().elements() / tensor.dims()[1];
  std::mt19937_64 engine(1);
  for (double left = std::ceil(share * static_cast<double>(pixels)); left > 0; --left) {
    std::byte* const element = tensor.data<std::byte>() + engine() % elements * size_of(tensor.dtype());
    check::write_values(outlier, Tensor(element, tensor.dtype(), {1}, {1}));
  }
}

}  // namespace

void make_arrays(const ConvInputs& inputs, Job& job) {
  for (const Operand& operand : job.operands) {
    Array& array = job.arrays.emplace_back();
    if (operand.dims.empty() || (operand.optional && !inputs.bias)) continue;
    array = Array(job.context, operand.dims, operand.layout, operand.dtype);
    if (operand.is_output()) continue;
    if (const auto file = inputs.files.find(std::string(operand.name)); file != inputs.files.end()) {
      read_file(file->second, array);
    } else {
      const bool is_activation = operand.name == "x" || operand.name == "dy";
      const check::Data data = is_activation ? inputs.data : check::Data::normal;
      repeat(pattern(operand.dtype, data, job.arrays.size()), array);
    }
  }
  plant_outliers(inputs.outliers, job.arrays.front());
}

}  // namespace anydnn::bench
