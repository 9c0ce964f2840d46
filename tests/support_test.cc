// The other tests rely on these traps, so each is shown to spring.

#include <cmath>

#include "check/judge.h"
#include "support/fault_note.h"
#include "support/tester.h"

namespace anydnn::test {
namespace {

void touch(std::byte* place) { *static_cast<volatile std::byte*>(place) = {}; }

TEST(GuardDeathTest, EndsTheProgramWithANote) {
  const FaultNote note("the test");
  const GuardedBuffer front(100, Flush::front), back(100, Flush::back);
  EXPECT_DEATH(touch(front.bytes().data() - 1), "memory fault in the test");
  EXPECT_DEATH(touch(back.bytes().data() + 100), "memory fault in the test");
  back.make_read_only();
  EXPECT_DEATH(touch(back.bytes().data()), "memory fault in the test");
}

TEST(GuardedTensor, NoticesWritesBesideItsElements) {
  const auto notices = [](int offset) {
    const GuardedTensor tensor(DataType::f32, {2, 2}, {-3, 1});
    tensor.view().data<float>()[offset] = 1;
    return !tensor.gaps_are_untouched();
  };
  for (const int element : {-3, -2, 0, 1}) EXPECT_FALSE(notices(element));
  for (const int gap : {-4, -1}) EXPECT_TRUE(notices(gap));
}

TEST(Judge, FailsASmallErrorAndAStrayNan) {
  const Tester tester("matmul a=8x8 b=8x8");
  const check::Judge judge(tester.problem(), tester.inputs());
  Outputs outputs = tester.expected();
  EXPECT_TRUE(judge(outputs).passed());
  outputs.back()[5] += 1e-3;
  EXPECT_FALSE(judge(outputs).passed());
  outputs.back()[5] = std::nan("");
  EXPECT_FALSE(judge(outputs).passed());
}

TEST(SameBits, TellsZerosApart) {
  const Outputs positive{{{1}, {0.0}}}, negative{{{1}, {-0.0}}};
  EXPECT_TRUE(same_bits(positive, positive));
  EXPECT_FALSE(same_bits(positive, negative));
}

}  // namespace
}  // namespace anydnn::test
