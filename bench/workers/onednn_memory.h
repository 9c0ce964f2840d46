// What oneDNN's routes share.
#pragma once

#include <cstring>

#include <oneapi/dnnl/dnnl.hpp>

#include "core/errors.h"
#include "worker.h"

namespace anydnn::bench {

using dnnl::memory;

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

inline memory::data_type element_type(DataType dtype) {
  if (dtype == DataType::f64) fail(ErrorCode::not_supported, "oneDNN has no f64 on a CPU");
  if (dtype == DataType::f32) return memory::data_type::f32;
  return dtype == DataType::bf16 ? memory::data_type::bf16 : memory::data_type::f16;
}

// A tensor's description in the user's layout, and one that leaves the layout to oneDNN.
struct Formats {
  memory::desc plain, any;
};

inline Formats formats(const Dims& shape, DataType dtype, Layout layout, int64_t groups = 1) {
  const Dims dense = dense_strides(shape, layout);
  memory::dims dims(shape.begin(), shape.end()), strides(dense.begin(), dense.end());
  if (groups > 1) {
    dims[0] /= groups;
    strides.insert(strides.begin(), dims[0] * strides[0]);
    dims.insert(dims.begin(), groups);
  }
  return {{dims, element_type(dtype), strides}, {dims, element_type(dtype), memory::format_tag::any}};
}

// Its pages are touched now, so that no call pays for them.
inline memory allocate(const memory::desc& format) {
  memory buffer(format, engine());
  std::memset(buffer.get_data_handle(), 0, format.get_size());
  return buffer;
}

// Needs oneDNN 3.
std::vector<Route> norm_routes(const Job& job);

}  // namespace anydnn::bench
