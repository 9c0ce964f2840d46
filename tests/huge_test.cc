// Tensors of more than 2^31 elements. They need 18 GiB, so these tests run only when asked for:
//
//   build/release/bin/huge_test --gtest_also_run_disabled_tests

#include <gtest/gtest.h>

#include <algorithm>
#include <span>

#include "anydnn/anydnn.h"

namespace anydnn::test {
namespace {

std::span<float> elements_of(const Array& array) {
  return {array.data<float>(), static_cast<size_t>(array.dims().elements())};
}

Array filled(const Dims& dims, Layout layout, float value) {
  Array array(Context(), dims, layout);
  std::ranges::fill(elements_of(array), value);
  return array;
}

bool all_near(const Array& array, float value) {
  return std::ranges::all_of(elements_of(array),
                             [&](float element) { return std::abs(element - value) <= 1e-4F * value; });
}

TEST(DISABLED_Huge, ChannelsFarApartAddUp) {
  const Conv conv{.x = {1, 33, 512, 512, 256}, .w = {1, 33, 1, 1, 1}};
  const Array x(Context(), conv.x), y(Context(), output_dims(conv));
  const size_t plane = elements_of(y).size();
  for (size_t c = 0; c < 33; ++c)
    std::ranges::fill(elements_of(x).subspan(c * plane, plane), static_cast<float>(c));
  run_forward(Context(), conv, {.x = x, .w = filled(conv.w, conv.layout, 1), .y = y});
  EXPECT_EQ(std::ranges::count(elements_of(y), 528), plane);
}

// Only the last image is not zero, and it starts past element 2^31.
TEST(DISABLED_Huge, EveryAlgorithmReachesTheLastImage) {
  for (const Conv& conv :
       {Conv{.x = {130, 16, 1024, 1024}, .w = {16, 16, 3, 3}, .layout = Layout::nhwc},
        Conv{.x = {130, 16, 1 << 20}, .w = {16, 1, 16}, .groups = 16, .layout = Layout::nhwc}}) {
    const Array x(Context(), conv.x, conv.layout), y(Context(), output_dims(conv), conv.layout),
        w = filled(conv.w, conv.layout, 1), dw(Context(), conv.w, conv.layout);
    const auto last_image = [](const Array& array) {
      return elements_of(array).last(elements_of(array).size() / 130);
    };
    const auto sum = static_cast<float>(conv.w.elements()) / 16,
               pixels = static_cast<float>(last_image(y).size()) / 16;
    const auto for_each_plan = [&](Pass pass, const auto& visit) {
      const Plan usual(Context(), {conv, pass});
      for (const Candidate& candidate : usual.candidates()) {
        if (!candidate.declined.empty() ||
            candidate.estimated_seconds > 4 * usual.candidates().front().estimated_seconds)
          continue;
        SCOPED_TRACE(candidate.name);
        visit(Plan(Context(), {conv, pass}, {.algorithm = candidate.name}));
      }
    };

    std::ranges::fill(last_image(x), 1);
    for_each_plan(Pass::forward, [&](const Plan& plan) {
      std::ranges::fill(last_image(y), 0);
      plan.run(Conv::Forward{.x = x, .w = w, .y = y}.arguments());
      EXPECT_NEAR(last_image(y).back(), sum, 1e-2);
    });
    for_each_plan(Pass::backward_filter, [&](const Plan& plan) {
      plan.run(Conv::BackwardFilter{x, y, dw}.arguments());
      EXPECT_TRUE(all_near(dw, sum * pixels));
    });
    for_each_plan(Pass::backward_data, [&](const Plan& plan) {
      std::ranges::fill(last_image(x), 0);
      plan.run(Conv::BackwardData{y, w, x}.arguments());
      EXPECT_NEAR(last_image(x)[last_image(x).size() / 2 + 800], sum * sum, 1);
    });
  }
}

}  // namespace
}  // namespace anydnn::test
