// Tensors are views: they own nothing and are cheap to copy. See array.h for memory with an owner.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string_view>
#include <type_traits>

#include "anydnn/dims.h"
#include "anydnn/export.h"

namespace anydnn {

enum class Device { cpu, cuda };

// No problem computes in i32. It is for lengths, labels, indices and masks.
enum class DataType { f32, f64, bf16, f16, i32 };

// The order of a dense tensor in memory, at any rank. Dimensions are listed as N, C, spatial in both.
// Filters follow suit: K, C, spatial under nchw, and K, spatial, C under nhwc.
enum class Layout { nchw, nhwc };

ANYDNN_API std::string_view to_string(Device device);
ANYDNN_API std::string_view to_string(DataType dtype);
ANYDNN_API std::string_view to_string(Layout layout);

// Bytes in one element.
ANYDNN_API size_t size_of(DataType dtype);

// The strides, in elements, of a tensor without gaps.
ANYDNN_API Dims dense_strides(const Dims& dims, Layout layout = Layout::nchw);

// A mask has a bit for each element, in the order of its problem's layout, from the lowest bit of its first
// i32 on. This is how many of those it takes.
inline int64_t mask_words(const Dims& dims) { return (dims.elements() + 31) / 32; }

template <class T>
concept Element = std::same_as<T, float> || std::same_as<T, double> || std::same_as<T, int32_t>;

template <Element T>
inline constexpr DataType data_type_of = std::same_as<T, float>    ? DataType::f32
                                         : std::same_as<T, double> ? DataType::f64
                                                                   : DataType::i32;

// A std::vector, std::array, std::span or the like.
template <class R>
concept Buffer =
    std::ranges::contiguous_range<R> && std::ranges::sized_range<R> && Element<std::ranges::range_value_t<R>>;

template <class R>
concept WritableBuffer = Buffer<R> && std::ranges::borrowed_range<R> &&
                         !std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<R>>>;

// A view of elements to read. A default-constructed one is absent, and leaves out an optional argument.
class ConstTensor {
 public:
  ConstTensor() = default;

  // Strides count elements. They may be negative, and for an input also zero.
  ConstTensor(const void* data, DataType dtype, const Dims& dims, const Dims& strides,
              Device device = Device::cpu)
      : data_(data), dims_(dims), strides_(strides), dtype_(dtype), device_(device) {}

  template <Element T>
  ConstTensor(const T* data, const Dims& dims, Layout layout = Layout::nchw, Device device = Device::cpu)
      : ConstTensor(data, data_type_of<T>, dims, dense_strides(dims, layout), device) {}

  // A flat buffer on the host. A plan reads it with the dimensions and the layout of its problem.
  template <Buffer R>
  ConstTensor(const R& values)  // NOLINT(google-explicit-constructor)
      : ConstTensor(std::ranges::data(values), {static_cast<int64_t>(std::ranges::size(values))}) {}

  bool present() const { return data_ != nullptr || !dims_.empty(); }
  template <class T = void>
  const T* data() const {
    return static_cast<const T*>(data_);
  }
  const Dims& dims() const { return dims_; }
  const Dims& strides() const { return strides_; }
  DataType dtype() const { return dtype_; }
  Device device() const { return device_; }

 private:
  const void* data_ = nullptr;
  Dims dims_;
  Dims strides_;
  DataType dtype_ = DataType::f32;
  Device device_ = Device::cpu;
};

// A view of elements to write.
class Tensor : public ConstTensor {
 public:
  Tensor() = default;

  Tensor(void* data, DataType dtype, const Dims& dims, const Dims& strides, Device device = Device::cpu)
      : ConstTensor(data, dtype, dims, strides, device) {}

  template <Element T>
  Tensor(T* data, const Dims& dims, Layout layout = Layout::nchw, Device device = Device::cpu)
      : ConstTensor(data, dims, layout, device) {}

  template <WritableBuffer R>
  Tensor(R&& values)  // NOLINT(google-explicit-constructor,bugprone-forwarding-reference-overload)
      : ConstTensor(values) {}

  template <class T = void>
  T* data() const {
    return const_cast<T*>(ConstTensor::data<T>());
  }
};

}  // namespace anydnn
