#include <numeric>

#include "anydnn/anydnn.h"
#include "check/values.h"
#include "support/refusal.h"

namespace anydnn::test {
namespace {

std::vector<float> counting(size_t count) {
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(Array, IsDenseInItsLayoutAndStartsAsZeros) {
  const Array array(Context(), {2, 3, 4, 5}, Layout::nhwc, DataType::f64);
  EXPECT_EQ(array.strides(), Dims({60, 1, 15, 3}));
  EXPECT_EQ(array.dtype(), DataType::f64);
  EXPECT_EQ(check::read_values(array).data, std::vector<double>(120));
}

TEST(Array, MovesItsMemory) {
  Array first(Context(), {4});
  const void* memory = first.data();
  const Array second = std::move(first);
  EXPECT_EQ(second.data(), memory);
  EXPECT_FALSE(first.present());  // NOLINT(bugprone-use-after-move)
}

TEST(Array, RefusesImpossibleSizes) {
  EXPECT_TRUE(is_refused([] { Array(Context(), {2, -1}); }, {"[2, -1]", "negative"}));
  EXPECT_TRUE(is_refused([] { Array(Context(), {1 << 30, 1 << 30}); }, {"too large"}));
#ifndef __SANITIZE_ADDRESS__  // which ends the program instead
  EXPECT_TRUE(is_refused(
      [] {
        Array(Context(), {1 << 24, 1 << 24});
      },
      {"could not allocate"}, ErrorCode::out_of_memory));
#endif
}

TEST(Copy, TakesAFlatBufferInMemoryOrder) {
  const Context context;
  const Array first(context, {1, 2, 3}, Layout::nhwc), second(context, {1, 2, 3}, Layout::nhwc);
  std::vector<float> back(6);
  copy(context, counting(6), first);
  copy(context, first, second);
  copy(context, second, back);
  EXPECT_EQ(check::read_values(second).data, std::vector<double>({0, 2, 4, 1, 3, 5}));
  EXPECT_EQ(back, counting(6));
}

TEST(Copy, TakesEmptyTensors) {
  const Context context;
  EXPECT_NO_THROW(copy(context, std::vector<float>(), Array(context, {0, 3})));
}

TEST(Copy, RefusesTensorsThatDifferAndWritesNothing) {
  const Context context;
  const Array to(context, {1, 2, 3});
  const std::vector<float> from = counting(12);
  const auto refuses = [&](const ConstTensor& source, std::string_view reason) {
    return is_refused([&] { copy(context, source, to); }, {"copy: the source", reason});
  };
  EXPECT_TRUE(refuses({}, "is missing"));
  EXPECT_TRUE(refuses(from, "[12]"));
  EXPECT_TRUE(refuses(std::vector<double>(6, 1), "is f64"));
  EXPECT_TRUE(refuses({from.data(), {1, 2, 3}, Layout::nhwc}, "strides [6, 1, 2]"));
  EXPECT_TRUE(refuses({from.data(), DataType::f32, {6}, {2}}, "not dense"));
  EXPECT_TRUE(refuses({from.data() + 5, DataType::f32, {6}, {-1}}, "not dense"));
  EXPECT_TRUE(refuses(to, "overlaps"));
  EXPECT_EQ(check::read_values(to).data, std::vector<double>(6));
}

}  // namespace
}  // namespace anydnn::test
