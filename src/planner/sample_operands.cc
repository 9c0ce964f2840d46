#include "planner/sample_operands.h"

#include <algorithm>
#include <random>

#include "core/errors.h"

namespace anydnn {
namespace {

// Eight bytes' worth of elements: each is the bits of 0.5, and the mask of its fraction.
struct Encoding {
  uint64_t half, fraction;
};

Encoding encoding_of(DataType dtype) {
  switch (dtype) {
    case DataType::f64:
      return {0x3fe0000000000000, 0x000fffffffffffff};
    case DataType::f32:
      return {0x3f000000'3f000000, 0x007fffff'007fffff};
    case DataType::bf16:
      return {0x3f00'3f00'3f00'3f00, 0x007f'007f'007f'007f};
    case DataType::f16:
      return {0x3800'3800'3800'3800, 0x03ff'03ff'03ff'03ff};
    case DataType::i32:
      return {0, 0};  // valid as any length
  }
  reject("{} is not a data type.", static_cast<int>(dtype));
}

// One block repeats, so that a GPU's tensor needs no copy of its size on the host.
void fill(Queue& queue, std::byte* memory, size_t bytes, DataType dtype, std::mt19937_64& random) {
  constexpr size_t block_bytes = size_t{1} << 20;
  const Encoding encoding = encoding_of(dtype);
  std::vector<uint64_t> block(std::min(bytes, block_bytes) / sizeof(uint64_t) + 1);
  for (uint64_t& word : block) word = encoding.half | (random() & encoding.fraction);
  for (size_t done = 0; done < bytes; done += block_bytes)
    queue.copy(block.data(), memory + done, std::min(block_bytes, bytes - done));
  queue.synchronize();
}

}  // namespace

SampleOperands::SampleOperands(std::span<const Operand> operands, Queue& queue, Device device) {
  std::mt19937_64 random;
  for (size_t i = 0; i < operands.size(); ++i) {
    const Operand& operand = operands[i];
    if (operand.optional || operand.dims.empty()) continue;
    const size_t bytes = static_cast<size_t>(operand.dims.elements()) * size_of(operand.dtype);
    void* data = memory.emplace_back(queue.allocate(bytes)).get();
    fill(queue, static_cast<std::byte*>(data), bytes, operand.dtype, random);
    tensors[i] = {data, operand.dtype, operand.dims, dense_strides(operand.dims, operand.layout), device};
  }
}

}  // namespace anydnn
