#include "check/inputs.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

#include "check/consistency.h"
#include "check/values.h"

namespace anydnn::check {
namespace {

class Generator {
 public:
  explicit Generator(uint64_t seed) : engine_(seed) {}

  // Unlike the standard distributions, these give the same numbers with every compiler.
  double draw(Data data) {
    const uint64_t bits = engine_();
    if (data == Data::integers) return static_cast<double>(bits % 7) - 3;
    // The sum of four uniform numbers is near enough to normal, and cheap enough for large tensors.
    const auto sum =
        static_cast<double>((bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48));
    const double normal = (sum - 2 * 65535.0) * (std::sqrt(3.0) / 65536);
    return data == Data::relu ? std::max(normal, 0.0) : normal;
  }

  double draw_integer() { return static_cast<int32_t>(engine_()); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace

reference::Evaluation make_inputs(const Problem& problem, const Recipe& recipe) {
  Generator generator(recipe.seed);
  reference::Evaluation evaluation{.operands = {}, .scalars = recipe.scalars};
  for (const Operand& operand : operands(problem)) {
    reference::Values& values = evaluation.operands.emplace_back();
    if (operand.dims.empty() || (operand.optional && !recipe.optional_operands)) continue;
    values.dims = operand.dims;
    values.data.assign(static_cast<size_t>(operand.dims.elements()),
                       std::numeric_limits<double>::quiet_NaN());
    if (operand.access == Access::write || (operand.access == Access::blend && recipe.scalars.beta == 0))
      continue;

    const bool is_activation = operand.name == "x" || operand.name == "dy" || operand.name == "a";
    const Data data = recipe.data == Data::relu && !is_activation ? Data::normal : recipe.data;
    for (double& value : values.data)
      value = operand.dtype == DataType::i32 ? generator.draw_integer()
                                             : rounded(generator.draw(data), operand.dtype);
  }
  make_consistent(problem, evaluation);
  return evaluation;
}

}  // namespace anydnn::check
