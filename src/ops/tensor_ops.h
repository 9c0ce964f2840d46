#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<Fill> {
  static constexpr std::string_view name = "fill";
  static constexpr std::array passes = {Pass::forward};

  static void fields(auto& fill, auto&& visit) {
    visit("y", fill.y, Presence::required);
    visit("layout", fill.layout, Presence::printed);
    visit("dtype", fill.dtype, Presence::printed);
  }

  static void normalize(Fill& fill);
  static std::vector<Operand> operands(const Fill& fill, Pass pass);
  static double flops(const Fill& fill, Pass /*pass*/) { return static_cast<double>(fill.y.elements()); }
};

template <>
struct Rules<Transform> {
  static constexpr std::string_view name = "transform";
  static constexpr std::array passes = {Pass::forward};

  static void fields(auto& transform, auto&& visit) {
    visit("x", transform.x, Presence::required);
    visit("y", transform.y, Presence::optional);
    visit("layout", transform.layout, Presence::printed);
    visit("dtype", transform.dtype, Presence::printed);
    visit("y_layout", transform.y_layout, Presence::optional);
    visit("y_dtype", transform.y_dtype, Presence::optional);
  }

  static void normalize(Transform& transform);
  static std::vector<Operand> operands(const Transform& transform, Pass pass);
  static double flops(const Transform& transform, Pass /*pass*/) {
    return static_cast<double>(transform.y.elements());
  }
};

template <>
struct Rules<Combine> {
  static constexpr std::string_view name = "combine";
  static constexpr std::array passes = {Pass::forward};

  static void fields(auto& combine, auto&& visit) {
    visit("a", combine.a, Presence::required);
    visit("b", combine.b, Presence::optional);
    visit("kind", combine.kind, Presence::printed);
    visit("layout", combine.layout, Presence::printed);
    visit("dtype", combine.dtype, Presence::printed);
  }

  static void normalize(Combine& combine);
  static std::vector<Operand> operands(const Combine& combine, Pass pass);
  static double flops(const Combine& combine, Pass pass);
};

template <>
struct Rules<Reduce> {
  static constexpr std::string_view name = "reduce";
  static constexpr std::array passes = {Pass::forward};

  static void fields(auto& reduce, auto&& visit) {
    visit("x", reduce.x, Presence::required);
    visit("y", reduce.y, Presence::required);
    visit("kind", reduce.kind, Presence::printed);
    visit("indices", reduce.indices, Presence::optional);
    visit("layout", reduce.layout, Presence::printed);
    visit("dtype", reduce.dtype, Presence::printed);
  }

  static void normalize(Reduce& reduce);
  static std::vector<Operand> operands(const Reduce& reduce, Pass pass);
  static double flops(const Reduce& reduce, Pass /*pass*/) {
    return static_cast<double>(reduce.x.elements());
  }
};

inline bool is_extreme(ReduceKind kind) {
  return kind == ReduceKind::min || kind == ReduceKind::max || kind == ReduceKind::max_abs;
}

}  // namespace anydnn
