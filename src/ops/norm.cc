#include "ops/norm.h"

#include <cmath>

#include "core/errors.h"
#include "core/footprint.h"
#include "ops/activation.h"
#include "ops/operand.h"

namespace anydnn {
namespace {

bool uses_the_batch(NormKind kind) { return kind == NormKind::batch || kind == NormKind::per_activation; }
bool has_last_axes(NormKind kind) { return kind == NormKind::layer || kind == NormKind::rms; }

void check_kind(const Norm& norm) {
  const std::string_view kind = to_string(norm.kind);
  if (norm.kind != NormKind::group && norm.groups != 1)
    reject("groups is {}, but only kind=group has them, not {}.", norm.groups, kind);
  if (norm.groups < 1 || norm.x[1] % norm.groups != 0)
    reject("groups is {}, but must be at least 1 and divide the {} channels of x.", norm.groups, norm.x[1]);
  if (norm.kind == NormKind::group && norm.x[1] / norm.groups > most_channels_in_group) {
    reject("groups={} leaves {} channels in a group, but the most is {}.", norm.groups,
           norm.x[1] / norm.groups, most_channels_in_group);
  }
  if (!has_last_axes(norm.kind) && norm.axes != 1)
    reject("axes is {}, but only kind=layer and kind=rms have them, not {}.", norm.axes, kind);
  if (norm.axes < 1 || norm.axes >= norm.x.rank())
    reject("axes is {}, but for x {} must be from 1 to {}.", norm.axes, norm.x, norm.x.rank() - 1);
  if (norm.frozen && !uses_the_batch(norm.kind))
    reject("frozen statistics are for kind=batch and kind=per_activation, not {}.", kind);
  if (norm.ragged && (norm.x.rank() < 3 || has_last_axes(norm.kind) || norm.kind == NormKind::per_activation))
    reject("ragged needs a spatial axis and kind=batch, group or instance, but got x {} and {}.", norm.x,
           kind);
  if (norm.parts < 1) reject("parts is {}, but must be at least 1.", norm.parts);
  check_dims("moments", {norm.parts, 3, norm.x[1]});
}

// Makes the operands of any pass.
struct NormOperands {
  explicit NormOperands(const Norm& described)
      : norm(described), image{norm.dtype, norm.layout}, small{computed_type(norm.dtype)} {
    const NormShape shape(norm);
    parameters = shape.has_groups ? Dims{norm.x[1]} : shape.parameters.of(shape.x);
    statistics = shape.statistics.of(shape.x);
  }

  Operand x() const { return image("x", norm.x); }
  Operand z() const { return image("z", dims_if(adds(norm), norm.x)); }
  Operand y() const { return image("y", norm.x, Access::blend, "x"); }
  Operand scale() const { return small("scale", parameters); }
  Operand bias() const { return small("bias", if_centered(parameters)); }
  Operand mask(Access access) const {
    return integers("mask", dims_if(norm.mask, {mask_words(norm.x)}), access);
  }
  Operand lengths() const { return integers("lengths", dims_if(norm.ragged, {norm.x[0]})); }
  Dims if_centered(const Dims& dims) const { return dims_if(norm.kind != NormKind::rms, dims); }

  Operand running(std::string_view name, std::string_view partner) const {
    return optional(small(name, dims_if(uses_the_batch(norm.kind), statistics), Access::update), partner);
  }

  std::vector<Operand> forward() const {
    return {x(),
            z(),
            scale(),
            bias(),
            y(),
            running("running_mean", "running_variance"),
            running("running_variance", "running_mean"),
            optional(small("saved_mean", if_centered(statistics), Access::write), "saved_inv_std"),
            optional(small("saved_inv_std", statistics, Access::write),
                     norm.kind == NormKind::rms ? "" : "saved_mean"),
            mask(Access::write),
            lengths()};
  }

  std::vector<Operand> inference() const {
    return {x(),
            z(),
            scale(),
            bias(),
            small("mean", statistics),
            small("variance", statistics),
            y(),
            mask(Access::write),
            lengths()};
  }

  std::vector<Operand> merge() const {
    return {doubles("moments", {norm.parts, 3, norm.x[1]}), small("mean", statistics, Access::write),
            small("variance", statistics, Access::write),   small("inv_std", statistics, Access::write),
            doubles("count", statistics, Access::write),    running("running_mean", "running_variance"),
            running("running_variance", "running_mean")};
  }

  std::vector<Operand> backward(Pass pass) const {
    const Nonlinearity activation = fused_activation(norm);
    const bool is_relu = activation.kind == ActivationKind::relu,
               writes_data = pass != Pass::backward_parameters;
    const bool frozen = norm.frozen && pass == Pass::backward;
    const Access to_sums = pass == Pass::backward_data ? Access::read : Access::write;
    std::vector<Operand> all{x(),
                             image("y", dims_if(adds(norm) && is_relu && !norm.mask, norm.x)),
                             image("dy", norm.x),
                             scale(),
                             bias(),
                             small("saved_mean", dims_if(!frozen, if_centered(statistics))),
                             small("saved_inv_std", dims_if(!frozen, statistics)),
                             image("dx", dims_if(writes_data, norm.x), Access::blend, "dy"),
                             image("dz", dims_if(writes_data && adds(norm), norm.x), Access::write),
                             small("dscale", parameters, to_sums),
                             small("dbias", if_centered(parameters), to_sums),
                             image("z", dims_if(adds(norm) && !is_relu && !activation.is_identity(), norm.x)),
                             mask(Access::read),
                             lengths()};
    if (pass == Pass::backward_data) all.push_back(doubles("count", statistics));
    if (pass == Pass::backward)
      all.insert(all.end(), {small("mean", dims_if(frozen, statistics)),
                             small("variance", dims_if(frozen, statistics))});
    return all;
  }

  static constexpr Operands doubles{DataType::f64};
  const Norm& norm;
  Operands image, small;
  Dims parameters, statistics;
};

}  // namespace

NormShape::NormShape(const Norm& norm)
    : x(norm.x), has_groups(norm.kind == NormKind::group || norm.kind == NormKind::instance) {
  const int rank = norm.x.rank(), leading = rank - static_cast<int>(norm.axes);
  if (has_groups) {
    // Without channels there are no groups.
    const bool one_each = norm.kind == NormKind::instance || norm.x[1] == 0;
    x = {norm.x[0], one_each ? norm.x[1] : norm.groups, one_each ? 1 : norm.x[1] / norm.groups};
    for (int axis = 2; axis < rank; ++axis) x.push_back(norm.x[axis]);
    statistics = Axes::range(0, 2);
    parameters = Axes::range(1, 3);
  } else if (has_last_axes(norm.kind)) {
    statistics = Axes::range(0, leading);
    parameters = Axes::range(leading, rank);
  } else {
    statistics = parameters = Axes::range(1, norm.kind == NormKind::batch ? 2 : rank);
  }
}

std::span<const Pass> Rules<Norm>::passes_of(const Norm& norm) {
  const bool has_phases = norm.kind == NormKind::batch && !norm.frozen;
  return std::span(passes).first(has_phases ? passes.size() : uses_the_batch(norm.kind) ? 3 : 2);
}

void Rules<Norm>::normalize(Norm& norm) {
  check_shape("x", norm.x, 2, 5);
  check_kind(norm);
  if (!std::isfinite(norm.epsilon) || norm.epsilon < 0) {
    reject("epsilon is {}, but must be finite and at least 0.", norm.epsilon);
  }
  if (norm.ops == NormOps::norm) {
    norm.activation = Norm().activation;
    norm.coefficient = {};
  }
  normalize_coefficient(norm.activation, norm.coefficient);
  if (norm.mask && (!adds(norm) || norm.activation != ActivationKind::relu))
    reject("a mask is for ops=norm_add_activation with relu; the other forms do as well without.");
}

std::vector<Operand> Rules<Norm>::operands(const Norm& norm, Pass pass) {
  const NormOperands make(norm);
  switch (pass) {
    case Pass::forward:
      return make.forward();
    case Pass::inference:
      return make.inference();
    case Pass::statistics:
      return {make.x(), NormOperands::doubles("moments", {3, norm.x[1]}, Access::write), make.lengths()};
    case Pass::merge:
      return make.merge();
    default:
      return make.backward(pass);
  }
}

void Rules<Norm>::check_values(const Norm& norm, Pass pass, std::span<const Tensor> tensors) {
  if (!norm.ragged || pass == Pass::merge) return;
  const size_t lengths = pass == Pass::forward      ? 10
                         : pass == Pass::inference  ? 8
                         : pass == Pass::statistics ? 2
                                                    : 13;
  check_lengths("lengths", tensors[lengths], norm.x[2]);
}

double Rules<Norm>::flops(const Norm& norm, Pass pass) {
  if (pass == Pass::merge) return 8 * static_cast<double>(norm.parts * norm.x[1]);
  const int per_element = pass == Pass::forward     ? 7
                          : pass == Pass::backward  ? 9
                          : pass == Pass::inference ? 3
                                                    : 4;
  return per_element * static_cast<double>(norm.x.elements());
}

}  // namespace anydnn
