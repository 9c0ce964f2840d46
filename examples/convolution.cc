// Sums each 3x3 neighbourhood of a 4x4 image, and prints "54 63 90 99".

#include <iostream>
#include <vector>

#include <anydnn/anydnn.h>

int main() {
  const std::vector<float> image{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
  const std::vector<float> filter(9, 1.0f);

  const anydnn::Context context;
  const anydnn::Conv conv{.x = {1, 1, 4, 4}, .w = {1, 1, 3, 3}};
  const auto plan = anydnn::plan_forward(context, conv);  // checks the shapes, picks an algorithm

  std::vector<float> y(plan.output_dims().elements());
  plan.run({.x = image, .w = filter, .y = y});
  std::cout << y[0] << ' ' << y[1] << ' ' << y[2] << ' ' << y[3] << '\n';
}
