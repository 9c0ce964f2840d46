#pragma once

#include <array>

#include "ops/rules.h"

namespace anydnn {

template <>
struct Rules<AffineGrid> {
  static constexpr std::string_view name = "affine_grid";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& grid, auto&& visit) {
    visit("size", grid.size, Presence::required);
    visit("align_corners", grid.align_corners, Presence::optional);
    visit("dtype", grid.dtype, Presence::printed);
  }

  static void normalize(AffineGrid& grid);
  static std::vector<Operand> operands(const AffineGrid& grid, Pass pass);
  static double flops(const AffineGrid& grid, Pass pass);
};

template <>
struct Rules<GridSample> {
  static constexpr std::string_view name = "grid_sample";
  static constexpr std::array passes = {Pass::forward, Pass::backward};

  static void fields(auto& sample, auto&& visit) {
    visit("x", sample.x, Presence::required);
    visit("size", sample.size, Presence::required);
    visit("align_corners", sample.align_corners, Presence::optional);
    visit("layout", sample.layout, Presence::printed);
    visit("dtype", sample.dtype, Presence::printed);
  }

  static void normalize(GridSample& sample);
  static std::vector<Operand> operands(const GridSample& sample, Pass pass);
  static double flops(const GridSample& sample, Pass pass);
};

}  // namespace anydnn
