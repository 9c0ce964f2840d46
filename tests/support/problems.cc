#include "support/problems.h"

#include <algorithm>
#include <array>
#include <stdexcept>

namespace anydnn::test {
namespace {

// Shorter as there are more axes, so that the volume stays about the same.
int64_t random_extent(Random& random, int64_t axes) {
  return random.between(1, axes == 1 ? 70 : axes == 2 ? 17 : 6);
}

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

constexpr std::array large_on_cpu = {
    "norm x=9x37x27x27 ops=norm_add_activation mask=true ragged=true layout=nchw",
    "norm x=2x3000 parts=20",
    "norm x=3x36x45x45 kind=group groups=4 ops=norm_activation activation=swish layout=nhwc dtype=bf16",
    "norm x=500x301 kind=layer",
    "dropout x=9x37x27x27 probability=0.3",
    "local_norm x=3x37x28x28 strength=1",
    "fill y=9x37x28x28",
    "transform x=9x37x28x28 y_layout=nhwc",
    "combine a=9x37x28x28 b=1x37x1x28 kind=max",
    "reduce x=9x37x28x28 y=1x37x1x1 kind=min indices=true layout=nhwc",
    "reduce x=9x37x28x28 y=9x1x28x1",
    "ctc x=90x8x29 labels=20",
    "affine_grid size=6x80x90",
    "grid_sample x=2x19x30x30 size=40x40",
    "im2col x=3x9x40x40 window=3 pad=1",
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
            .dtype = random_dtype(random)};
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

Layout random_layout(Random& random) { return random.pick({Layout::nchw, Layout::nhwc}); }

DataType random_dtype(Random& random) {
  if (random.one_in(4)) return random.pick({DataType::bf16, DataType::bf16, DataType::f16});
  return random.one_in(4) ? DataType::f64 : DataType::f32;
}

int64_t random_batch(Random& random) { return random.one_in(30) ? 0 : random.size(5); }

Dims random_image(Random& random, int64_t axes) {
  Dims x{random_batch(random), random.size(80)};
  for (int axis = 0; axis < axes; ++axis) x.push_back(random_extent(random, axes));
  return x;
}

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
    conv.activation = random.one_in(3) ? random_activation_kind(random) : ActivationKind::identity;
  }
  return conv;
}

Matmul random_matmul(Random& random) {
  const auto size = [&](int64_t most) { return random.one_in(30) ? 0 : random.size(most); };
  const int64_t m = size(150), k = size(700), n = size(150);
  return {.a = {m, k}, .b = {k, n}, .dtype = random_dtype(random)};
}

Trial random_trial(Random& random) {
  return {.recipe = {.seed = static_cast<uint64_t>(random.between(1, 999'999)),
                     .data = random.one_in(4) ? check::Data::relu : check::Data::normal,
                     .scalars = {.alpha = random.pick({1.0, 1.0, -0.75}),
                                 .beta = random.pick({0.0, 0.0, 1.0, 0.5}),
                                 .momentum = random.pick({0.1, 0.5}),
                                 .z_scale = random.pick({1.0, -2.0}),
                                 .seed = random.pick<uint64_t>({0, 0x123456789abcdef}),
                                 .step = random.pick<uint64_t>({3, uint64_t{5} << 32})},
                     .optional_operands = !random.one_in(3)},
          .strides = random.pick({Strides::dense, Strides::dense, Strides::mixed, Strides::arbitrary}),
          .options = {.workspace_limit =
                          random.pick<size_t>({no_workspace_limit, no_workspace_limit, 0, 50'000})},
          .in_place = random.one_in(4),
          .threads = random.pick({1, 2, 3})};
}

Problem Kind::draw(Random& random) const {
  // In the order of Operation's alternatives.
  const std::function<Operation(Random&)> draws[] = {
      [&](Random& own) { return random_conv(own, blank.pass); },
      random_matmul,
      [&](Random& own) { return random_norm(own, blank.pass); },
      random_activation,
      random_pool,
      random_softmax,
      random_dropout,
      random_local_norm,
      random_fill,
      random_transform,
      random_combine,
      random_reduce,
      random_ctc,
      random_affine_grid,
      random_grid_sample,
      random_im2col};
  static_assert(std::size(draws) == std::variant_size_v<Operation>);
  return as_tested({draws[blank.operation.index()](random), blank.pass});
}

std::vector<Problem> Kind::large_problems() const {
  std::vector<const char*> texts(large.begin(), large.end());
  if (tested_device() == Device::cpu) texts.insert(texts.end(), large_on_cpu.begin(), large_on_cpu.end());
  std::vector<Problem> problems;
  for (const char* text : texts) {
    const Operation operation = parse_problem(text).operation;
    const auto* norm = std::get_if<Norm>(&operation);
    if (norm != nullptr && (norm->parts > 1) != (blank.pass == Pass::merge)) continue;
    if (operation.index() == blank.operation.index() && std::ranges::count(passes(operation), blank.pass) > 0)
      problems.push_back(as_tested({operation, blank.pass}));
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
    for (const Pass pass : tested_passes(operation)) kinds.push_back({{operation, pass}});
  }
  return kinds;
}

}  // namespace anydnn::test
