#include "support/sweep.h"

#include "support/tester.h"

namespace anydnn::test {

testing::AssertionResult every_form_matches_reference(std::string_view operation) {
  const Scalars blending{.alpha = -1.5, .beta = 0.75};
  const std::pair<std::string_view, Trial> forms[] = {
      {"layout=nchw", {}},
      {"layout=nhwc", {}},
      {"layout=nchw dtype=f64", {.recipe = {.scalars = blending}, .in_place = true}},
      {"layout=nhwc", {.recipe = {.scalars = blending}, .in_place = true}},
      {"layout=nhwc dtype=f64", {.recipe = {.seed = 2}, .strides = Strides::mixed}},
      {"layout=nhwc dtype=bf16", {.recipe = {.seed = 4, .scalars = blending}}},
      {"layout=nchw", {.recipe = {.seed = 3, .scalars = blending}, .strides = Strides::arbitrary}},
  };
  for (const auto& [fields, trial] : forms) {
    const Operation described = parse_problem(operation, fields).operation;
    for (const Pass pass : tested_passes(described)) {
      if (auto result = Tester({described, pass}, trial).matches_reference(); !result) return result;
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace anydnn::test
