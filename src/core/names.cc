#include "core/names.h"

namespace anydnn {

#define ANYDNN_NAMES(Enum, ...)                                                    \
  Names names(Enum) {                                                              \
    static constexpr auto list = std::to_array<std::string_view>({__VA_ARGS__});   \
    return list;                                                                   \
  }                                                                                \
  std::string_view to_string(Enum value) {                                         \
    return is_named(value) ? names(value)[static_cast<size_t>(value)] : "invalid"; \
  }

ANYDNN_NAMES(ActivationKind, "identity", "relu", "sigmoid", "tanh", "clipped_relu", "elu", "swish",
             "leaky_relu", "gelu", "hard_swish")
ANYDNN_NAMES(CombineKind, "add", "multiply", "min", "max", "sqrt", "complement")
ANYDNN_NAMES(ConvMode, "cross_correlation", "convolution")
ANYDNN_NAMES(DataType, "f32", "f64", "bf16", "f16", "i32")
ANYDNN_NAMES(Device, "cpu", "cuda")
ANYDNN_NAMES(ErrorCode, "bad_argument", "not_supported", "out_of_memory", "device_failure")
ANYDNN_NAMES(Layout, "nchw", "nhwc")
ANYDNN_NAMES(LocalNormKind, "channels", "spatial")
ANYDNN_NAMES(Math, "standard", "strict")
ANYDNN_NAMES(NormKind, "batch", "per_activation", "group", "instance", "layer", "rms")
ANYDNN_NAMES(NormOps, "norm", "norm_activation", "norm_add_activation")
ANYDNN_NAMES(Pass, "forward", "inference", "backward", "backward_data", "backward_filter", "backward_bias",
             "backward_parameters", "statistics", "merge")
ANYDNN_NAMES(PoolKind, "max", "average", "average_exclude_padding")
ANYDNN_NAMES(ReduceKind, "sum", "product", "min", "max", "max_abs", "mean", "norm1", "norm2",
             "product_of_nonzeros")

}  // namespace anydnn
