// Random problems of the operations other than the products.

#include <algorithm>

#include "support/problems.h"

namespace anydnn::test {
namespace {

bool on_cpu() { return tested_device() == Device::cpu; }
Dims random_tensor(Random& random) { return random_image(random, random.between(0, 3)); }

Dims with_some_ones(Dims dims, Random& random) {
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (random.one_in(2)) dims[axis] = 1;
  }
  return dims;
}

void choose_kind(Norm& norm, Pass pass, Random& random) {
  do {
    norm.kind = random.one_in(3) ? NormKind::batch : NormKind{static_cast<int>(random.between(0, 5))};
  } while (std::ranges::count(passes(norm), pass) == 0);
  if (norm.kind == NormKind::group) {
    norm.groups = random.size(6);
    norm.x[1] = norm.groups * random.size(40 / norm.groups);
  }
  if (norm.kind == NormKind::layer || norm.kind == NormKind::rms)
    norm.axes = random.between(1, norm.x.rank() - 1);
  const bool has_channels =
      norm.kind == NormKind::batch || norm.kind == NormKind::group || norm.kind == NormKind::instance;
  norm.ragged = has_channels && norm.x.rank() > 2 && random.one_in(4);
  norm.frozen = pass == Pass::backward && passes(norm).size() > 2 && random.one_in(4);
  if (pass == Pass::merge) norm.parts = random.size(9);
}

}  // namespace

ActivationKind random_activation_kind(Random& random) {
  return random.one_in(3) ? ActivationKind::relu : ActivationKind{static_cast<int>(random.between(0, 9))};
}

Norm random_norm(Random& random, Pass pass) {
  Norm norm{.x = random_tensor(random),
            .ops = random.pick({NormOps::norm, NormOps::norm_activation, NormOps::norm_add_activation}),
            .activation = random.one_in(4) ? ActivationKind::identity : ActivationKind::relu,
            .epsilon = random.pick({1e-5, 1e-3}),
            .layout = random_layout(random),
            .dtype = random_dtype(random)};
  // With only two or three values in a channel, dx is nothing but cancellation.
  while (norm.x[0] > 0 && norm.x.elements() / norm.x[1] < 6) ++norm.x[0];
  if (!on_cpu()) return norm;
  choose_kind(norm, pass, random);
  if (random.one_in(2)) norm.activation = random_activation_kind(random);
  norm.mask =
      norm.ops == NormOps::norm_add_activation && norm.activation == ActivationKind::relu && random.one_in(2);
  return norm;
}

Activation random_activation(Random& random) {
  Activation activation{.x = random_tensor(random),
                        .kind = random_activation_kind(random),
                        .layout = random_layout(random),
                        .dtype = random_dtype(random)};
  for (const auto kind : {ActivationKind::clipped_relu, ActivationKind::elu, ActivationKind::swish,
                          ActivationKind::leaky_relu}) {
    if (activation.kind == kind && random.one_in(2)) activation.coefficient = random.pick({0.5, 1.25});
  }
  return activation;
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
  return {.x = random_tensor(random),
          .layout = random_layout(random),
          .dtype = random_dtype(random),
          .log = on_cpu() && random.one_in(3),
          .whole_samples = on_cpu() && random.one_in(4)};
}

Dropout random_dropout(Random& random) {
  return {random_tensor(random), random.pick({0.0, 0.1, 0.1, 0.5, 0.9, 1.0}), random_layout(random),
          random_dtype(random)};
}

LocalNorm random_local_norm(Random& random) {
  const bool is_spatial = random.one_in(2);
  Dims x = random_image(random, random.between(is_spatial ? 1 : 0, 3));
  if (is_spatial) x[1] = random.size(20);
  return {.x = x,
          .kind = is_spatial ? LocalNormKind::spatial : LocalNormKind::channels,
          .window = random.between(1, is_spatial && x.rank() > 3 ? 4 : 9),
          .strength = random.pick({0.3, 2.0}),
          .power = random.pick({0.75, 0.5, 1.3}),
          .offset = random.pick({1.0, 2.0}),
          .layout = random_layout(random),
          .dtype = random_dtype(random)};
}

Fill random_fill(Random& random) {
  return {random_tensor(random), random_layout(random), random_dtype(random)};
}

Transform random_transform(Random& random) {
  const Dims y = random_tensor(random);
  return {random.one_in(2) ? y : with_some_ones(y, random),
          y,
          random_layout(random),
          random_dtype(random),
          random_layout(random),
          random_dtype(random)};
}

Combine random_combine(Random& random) {
  const Dims c = random_tensor(random);
  const CombineKind kind{static_cast<int>(random.between(0, 5))};
  const auto operand = [&] { return random.one_in(2) ? c : with_some_ones(c, random); };
  return {operand(), kind < CombineKind::sqrt ? operand() : Dims(), kind, random_layout(random),
          random_dtype(random)};
}

Reduce random_reduce(Random& random) {
  Dims x = random_tensor(random);
  const ReduceKind kind{static_cast<int>(random.between(0, 8))};
  const bool is_extreme = kind == ReduceKind::min || kind == ReduceKind::max || kind == ReduceKind::max_abs;
  if (x[0] == 0 && (is_extreme || kind == ReduceKind::mean)) x[0] = 1;
  return {x,
          with_some_ones(x, random),
          kind,
          is_extreme && random.one_in(2),
          random_layout(random),
          random_dtype(random)};
}

Ctc random_ctc(Random& random) {
  const int64_t classes = random.size(40);
  return {.x = {random.between(0, 40), random_batch(random), classes},
          .labels = random.size(20) - 1,
          .blank = random.one_in(2) ? 0 : random.between(0, classes - 1),
          .probabilities = random.one_in(3),
          .zero_infinity = random.one_in(2),
          .dtype = random_dtype(random)};
}

AffineGrid random_affine_grid(Random& random) {
  return {{random_batch(random), random.size(20), random.size(40)}, random.one_in(2), random_dtype(random)};
}

GridSample random_grid_sample(Random& random) {
  return {random_image(random, 2),
          {random.size(10), random.size(20)},
          random.one_in(2),
          random_layout(random),
          random_dtype(random)};
}

Im2col random_im2col(Random& random) {
  const int64_t axes = random.pick({1, 2, 2, 3});
  Im2col im2col{random_image(random, axes), {}, {}, {}, {}, random_layout(random), random_dtype(random)};
  im2col.x[1] = random.size(20);
  for (int axis = 0; axis < axes; ++axis) {
    im2col.window.push_back(random.size(axes == 3 ? 2 : 4));
    im2col.stride.push_back(random.size(3));
    im2col.padding.push_back(random.between(0, 2));
    im2col.dilation.push_back(random.size(2));
    im2col.x[axis + 2] = std::max(im2col.x[axis + 2], (im2col.window[axis] - 1) * im2col.dilation[axis] + 1);
  }
  return im2col;
}

}  // namespace anydnn::test
