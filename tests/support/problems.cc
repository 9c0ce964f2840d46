#include "support/problems.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace anydnn::test {
namespace {

Layout random_layout(Random& random) { return random.pick({Layout::nchw, Layout::nhwc}); }
DataType random_dtype(Random& random) { return random.one_in(4) ? DataType::f64 : DataType::f32; }
DataType random_product_dtype(Random& random) {
  return random.one_in(4) ? random.pick({DataType::bf16, DataType::bf16, DataType::f16})
                          : random_dtype(random);
}
int64_t random_batch(Random& random) { return random.one_in(30) ? 0 : random.size(5); }

// Shorter as there are more axes, so that the volume stays about the same.
int64_t random_extent(Random& random, int64_t axes) {
  return random.between(1, axes == 1 ? 70 : axes == 2 ? 17 : 6);
}

Dims random_image(Random& random, int64_t axes) {
  Dims x{random_batch(random), random.size(80)};
  for (int axis = 0; axis < axes; ++axis) x.push_back(random_extent(random, axes));
  return x;
}

Operation random_like(const Matmul&, Random& random) { return random_matmul(random); }
Operation random_like(const Norm&, Random& random) { return random_norm(random); }
Operation random_like(const Activation&, Random& random) { return random_activation(random); }
Operation random_like(const Pool&, Random& random) { return random_pool(random); }
Operation random_like(const Softmax&, Random& random) { return random_softmax(random); }

constexpr std::array large = {
    "conv x=4x35x19x21 w=37x35x3x3 pad=1 layout=nhwc",
    "conv x=1x32x45x45 w=32x32x3x3 pad=1 layout=nchw",
    "conv x=48x4x32x32 w=8x4x1x1 stride=2 layout=nhwc",
    "conv x=3x12x41x41 w=18x4x5x3 stride=2x1 dilation=1x2 groups=3 dtype=f64",
    "conv x=3x40x30x33 w=40x1x5x5 pad=2 groups=40 layout=nhwc",
    "conv x=9x1x900 w=20x1x70 pad=9 layout=nhwc dtype=f16",
    "conv x=3x70x17x19 w=66x70x3x3 stride=2 pad=1 layout=nhwc dtype=bf16",
    "matmul a=210x301 b=301x190",
    "matmul a=20x9000 b=9000x70 dtype=f64",
    "norm x=9x37x28x28 ops=norm_add_activation layout=nhwc",
    "norm x=9x37x28x28 ops=norm_activation layout=nchw",
    "norm x=9x40x28x28 ops=norm_add_activation layout=nhwc",
    "norm x=30000x5 dtype=f64",
    "activation x=9x37x28x28",
    "pool x=9x37x28x28 kind=max window=3 stride=2 pad=1 layout=nhwc",
    "pool x=9x37x28x28 kind=average window=3 stride=1 layout=nchw",
    "softmax x=300x1001",
    "softmax x=9x37x28x28 layout=nchw",
};

Conv random_plain_conv(Random& random) {
  // Each fast algorithm takes a kind of geometry that pure chance would seldom draw.
  enum class Shape { any, three_by_three, depthwise, one_channel };
  const Shape shape = random.pick(
      {Shape::any, Shape::any, Shape::any, Shape::three_by_three, Shape::depthwise, Shape::one_channel});
  const bool common = shape == Shape::three_by_three,
             is_thin = shape == Shape::depthwise || shape == Shape::one_channel;
  const int64_t axes = common ? 2 : random.pick({1, 2, 2, 3});
  const int64_t groups = shape == Shape::depthwise                 ? 1 + random.size(80)
                         : shape == Shape::any && random.one_in(3) ? random.between(2, 20)
                                                                   : 1;
  const int64_t channels = is_thin ? 1 : random.size(80 / groups),
                filters = shape == Shape::depthwise ? 1 : random.size(80 / groups);
  Conv conv{.x = {random_batch(random), channels * groups},
            .w = {filters * groups, channels},
            .stride = {},
            .padding = {},
            .dilation = {},
            .groups = groups,
            .layout = random_layout(random),
            .dtype = random_product_dtype(random)};
  const bool has_stride = !common && !random.one_in(is_thin ? 2 : 4);
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t longest = axes == 3 ? 3 : axes == 2 ? 7 : is_thin ? 40 : 12;
    const int64_t taps = common ? 3 : is_thin ? random.between(longest / 2, longest) : random.size(longest);
    const int64_t dilation = !common && random.one_in(4) ? random.between(2, 3) : 1;
    const int64_t span = (taps - 1) * dilation + 1;
    const int64_t padding = random.one_in(8) ? random.between(0, span + 1) : random.between(0, span / 2);
    conv.x.push_back(std::max(random_extent(random, axes), span - 2 * padding));
    conv.w.push_back(taps);
    conv.stride.push_back(has_stride ? random.size(4) : 1);
    conv.padding.push_back(padding);
    conv.dilation.push_back(dilation);
  }
  return conv;
}

// The one whose y is about the given one's x.
Conv transposed(Conv conv, Random& random) {
  conv.x = output_dims(conv);
  conv.transposed = true;
  conv.output_padding = {};
  for (int axis = 0; axis < conv.stride.rank(); ++axis) {
    conv.x[axis + 2] += 1;  // or the padding might take all of y
    conv.output_padding.push_back(random.between(0, std::max(conv.stride[axis], conv.dilation[axis]) - 1));
  }
  return conv;
}

}  // namespace

Conv random_conv(Random& random, Pass pass) {
  Conv conv = random_plain_conv(random);
  const bool is_uneven = random.one_in(4);
  for (int axis = 0; axis < conv.padding.rank() && is_uneven; ++axis) {
    conv.padding_after.push_back(random.between(0, 2 * conv.padding[axis] + 1));
    conv.x[axis + 2] += std::max<int64_t>(0, conv.padding[axis] - conv.padding_after[axis]);
  }
  if (random.one_in(4)) conv.mode = ConvMode::convolution;
  if (tested_device() != Device::cpu) return conv;

  if (random.one_in(5)) conv = transposed(conv, random);
  if (pass == Pass::forward || pass == Pass::inference) {
    conv.add = random.one_in(4);
    conv.activation = random.one_in(4) ? ActivationKind::relu : ActivationKind::identity;
  }
  return conv;
}

Matmul random_matmul(Random& random) {
  const auto size = [&](int64_t most) { return random.one_in(30) ? 0 : random.size(most); };
  const int64_t m = size(150), k = size(700), n = size(150);
  return {.a = {m, k}, .b = {k, n}, .dtype = random_product_dtype(random)};
}

Norm random_norm(Random& random) {
  Dims x = random_image(random, random.between(0, 3));
  // With only two or three values in a channel, dx is nothing but cancellation.
  while (x[0] > 0 && x.elements() / x[1] < 6) ++x[0];
  return {.x = x,
          .ops = random.pick({NormOps::norm, NormOps::norm_activation, NormOps::norm_add_activation}),
          .activation = random.one_in(4) ? ActivationKind::identity : ActivationKind::relu,
          .epsilon = random.pick({1e-5, 1e-3}),
          .layout = random_layout(random),
          .dtype = random_dtype(random)};
}

Activation random_activation(Random& random) {
  return {.x = random_image(random, random.between(0, 3)),
          .kind = random.pick({ActivationKind::identity, ActivationKind::relu}),
          .layout = random_layout(random),
          .dtype = random_dtype(random)};
}

Pool random_pool(Random& random) {
  const int64_t axes = random.pick({1, 2, 2, 3});
  Pool pool{.x = random_image(random, axes),
            .kind = random.pick({PoolKind::max, PoolKind::average, PoolKind::average_exclude_padding}),
            .padding = {},
            .layout = random_layout(random),
            .dtype = random_dtype(random)};
  for (int axis = 0; axis < axes; ++axis) {
    const int64_t extent = pool.x[axis + 2];
    const int64_t window = random.one_in(8) ? extent : random.between(1, std::min<int64_t>(extent, 5));
    pool.window.push_back(window);
    pool.stride.push_back(random.one_in(3) ? window : random.size(4));
    pool.padding.push_back(random.between(0, window / 2));
  }
  return pool;
}

Softmax random_softmax(Random& random) {
  return {.x = random_image(random, random.between(0, 3)),
          .layout = random_layout(random),
          .dtype = random_dtype(random)};
}

Trial random_trial(Random& random) {
  return {.recipe = {.seed = static_cast<uint64_t>(random.between(1, 999'999)),
                     .data = random.one_in(4) ? check::Data::relu : check::Data::normal,
                     .scalars = {.alpha = random.pick({1.0, 1.0, -0.75}),
                                 .beta = random.pick({0.0, 0.0, 1.0, 0.5}),
                                 .momentum = random.pick({0.1, 0.5}),
                                 .z_scale = random.pick({1.0, -2.0})},
                     .optional_operands = !random.one_in(3)},
          .strides = random.pick({Strides::dense, Strides::dense, Strides::mixed, Strides::arbitrary}),
          .options = {.workspace_limit =
                          random.pick<size_t>({no_workspace_limit, no_workspace_limit, 0, 50'000})},
          .in_place = random.one_in(4),
          .threads = random.pick({1, 2, 3})};
}

Problem Kind::draw(Random& random) const {
  const auto like = [&]<class Op>(const Op& op) -> Operation {
    if constexpr (std::is_same_v<Op, Conv>) {
      return random_conv(random, blank.pass);
    } else {
      return random_like(op, random);
    }
  };
  return as_tested({std::visit(like, blank.operation), blank.pass});
}

std::vector<Problem> Kind::large_problems() const {
  std::vector<Problem> problems;
  for (const char* text : large) {
    const Operation operation = parse_problem(text).operation;
    if (operation.index() == blank.operation.index()) problems.push_back(as_tested({operation, blank.pass}));
  }
  if (problems.empty()) throw std::logic_error("there is no large problem for " + name());
  return problems;
}

std::string Kind::name() const {
  const std::string text = to_string(blank);
  return text.substr(0, text.find(' ')) + "_" + std::string(to_string(blank.pass));
}

std::vector<Kind> all_kinds() {
  const auto blanks = []<class... Ops>(const std::variant<Ops...>&) {
    return std::array<Operation, sizeof...(Ops)>{Ops()...};
  }(Operation());
  std::vector<Kind> kinds;
  for (const Operation& operation : blanks) {
    for (const Pass pass : passes(operation)) kinds.push_back({{operation, pass}});
  }
  return kinds;
}

}  // namespace anydnn::test
