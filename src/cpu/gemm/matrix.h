#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "anydnn/tensor.h"
#include "core/integers.h"
#include "cpu/runtime/machine.h"

namespace anydnn::cpu {

// A view with any two strides. Its size travels separately.
template <class T>
struct Matrix {
  T* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  Matrix at(int64_t row, int64_t column) const {
    return {data + row * row_stride + column * column_stride, row_stride, column_stride};
  }
  Matrix transposed() const { return {data, column_stride, row_stride}; }

  operator Matrix<const T>() const  // NOLINT(google-explicit-constructor)
    requires(!std::is_const_v<T>)
  {
    return {data, row_stride, column_stride};
  }
};

// How a tensor holds the values that are computed with as T. Only float has the half types.
enum class Storage : uint8_t { native, bf16, f16 };

inline Storage storage_of(DataType dtype) {
  return dtype == DataType::bf16 ? Storage::bf16 : dtype == DataType::f16 ? Storage::f16 : Storage::native;
}

template <class T>
constexpr int64_t element_bytes(Storage storage) {
  return storage == Storage::native ? sizeof(T) : 2;
}

template <class T>
using ByteOf = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;

// A Matrix whose elements may have to be converted.
template <class T>
struct Stored {
  ByteOf<T>* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
  Storage storage = Storage::native;

  // NOLINTBEGIN(google-explicit-constructor)
  Stored() = default;
  Stored(ByteOf<T>* first, int64_t rows_apart, int64_t columns_apart, Storage held_as)
      : data(first), row_stride(rows_apart), column_stride(columns_apart), storage(held_as) {}
  Stored(T* first, int64_t rows_apart = 0, int64_t columns_apart = 1)
      : Stored(reinterpret_cast<ByteOf<T>*>(first), rows_apart, columns_apart, Storage::native) {}
  template <class U>
  Stored(const Matrix<U>& other) : Stored(other.data, other.row_stride, other.column_stride) {}
  template <class U>
  Stored(const Stored<U>& other) : Stored(other.data, other.row_stride, other.column_stride, other.storage) {}
  // NOLINTEND(google-explicit-constructor)

  Stored at(int64_t row, int64_t column) const {
    return {data + (row * row_stride + column * column_stride) * element_bytes<T>(storage), row_stride,
            column_stride, storage};
  }
  Stored transposed() const { return {data, column_stride, row_stride, storage}; }

  // Whether kernels can use its rows as they lie.
  bool has_rows() const { return storage == Storage::native && column_stride == 1; }

  template <class Element = T>
  Matrix<Element> matrix() const {
    return {reinterpret_cast<Element*>(data), row_stride, column_stride};
  }
};

// Of a tensor, from that many elements on.
template <class T>
Stored<T> last_two_axes(const Tensor& tensor, int64_t offset) {
  const Storage storage = storage_of(tensor.dtype());
  const int last = tensor.dims().rank() - 1;
  return {tensor.data<std::byte>() + offset * element_bytes<T>(storage), tensor.strides()[last - 1],
          tensor.strides()[last], storage};
}

// A matrix cut into panels of Gemm::panel_width columns. Within a panel, the rows follow each other.
template <class T>
struct Panels {
  T* data = nullptr;
  int64_t panel_stride = 0;
};

// At least `count` elements, in an odd number of cache lines. Rows that far apart use every set of a cache,
// where a power of two would crowd them into a few.
template <class T>
constexpr int64_t spread_stride(int64_t count) {
  constexpr int64_t line = cache_line_bytes / sizeof(T);
  return (ceil_div(count, line) | 1) * line;
}

}  // namespace anydnn::cpu
