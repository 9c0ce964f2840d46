// A norm's tensors, all with the dimensions of its NormShape, and what the engine is to sum.
#pragma once

#include "cpu/layers/channels.h"
#include "ops/norm.h"

namespace anydnn::cpu {

class NormViews {
 public:
  explicit NormViews(const Norm& norm) : norm_(norm), shape_(norm) {}

  const Norm& norm() const { return norm_; }

  // Whether scale and bias vary within what is normalized together, and so are operands of the tiles.
  bool scales_elements() const { return norm_.kind == NormKind::layer || norm_.kind == NormKind::rms; }
  // Whether a parameter serves several of the engine's channels.
  bool shares_parameters() const { return scales_elements() || shape_.has_groups; }

  Tensor image(const Tensor& tensor) const {
    return shape_.has_groups ? split(tensor, 1, shape_.x[1], shape_.x[2]) : tensor;
  }
  Tensor statistic(const Tensor& tensor) const { return spread(tensor, shape_.statistics, shape_.x); }
  Tensor parameter(const Tensor& tensor) const {
    return spread(shape_.has_groups ? split(tensor, 0, shape_.x[1], shape_.x[2]) : tensor, shape_.parameters,
                  shape_.x);
  }
  Tensor usual() const { return image(usual_tensor(norm_.x, norm_.layout, norm_.dtype)); }
  Tensor mask_places() const { return norm_.mask ? image(bit_places(norm_.x, norm_.layout)) : Tensor(); }

  // RMS norm has neither a mean nor a bias.
  template <class T>
  Tensor or_zeros(const Tensor& tensor) const {
    static constinit T zero = 0;
    return tensor.present() ? tensor
                            : Tensor(&zero, data_type_of<T>, shape_.x, Dims::filled(shape_.x.rank(), 0));
  }

  // A group's channels are summed one by one, and make a bundle.
  Grouping by_statistics(const Tensor& x, const Tensor* lengths = nullptr) const {
    Grouping grouping =
        grouped(x, shape_.has_groups ? shape_.statistics | shape_.parameters : shape_.statistics, lengths);
    if (!shape_.has_groups) return grouping;
    grouping.channel_axes = {2, 1, 0};
    grouping.bundle = std::max<int64_t>(1, shape_.x[2]);
    if (norm_.ragged) grouping.channels_per_sample = norm_.x[1];
    return grouping;
  }

  Grouping by_parameters(const Tensor& x, const Tensor* lengths = nullptr) const {
    return grouped(x, shape_.parameters, lengths);
  }

 private:
  Grouping grouped(const Tensor& x, Axes channels, const Tensor* lengths) const {
    if (!norm_.ragged) return Grouping::in_memory_order(x, channels);
    Grouping grouping = Grouping::in_logical_order(shape_.x.rank(), channels);
    grouping.lengths = lengths;
    grouping.steps = norm_.x[2];
    grouping.step = Axes::range(3, norm_.x.rank()).of(norm_.x).elements();
    return grouping;
  }

  Norm norm_;
  NormShape shape_;
};

}  // namespace anydnn::cpu
