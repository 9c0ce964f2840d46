// The two halves of a spatial transformer. A grid is [batch, height, width, 2], and holds points (across,
// down) that run from -1 to 1 over an image: between the centres of its corner pixels with `align_corners`,
// and otherwise between its edges. Every pass writes alpha * result + beta * output.
#pragma once

#include "anydnn/arguments.h"
#include "anydnn/tensor.h"

namespace anydnn {

// Each pixel's point is theta times (across, down, 1) of the pixel itself.
struct AffineGrid {
  Dims size{};  // batch, height, width
  bool align_corners = true;
  DataType dtype = DataType::f32;

  bool operator==(const AffineGrid&) const = default;

  struct Forward {
    ConstTensor theta{};  // [batch, 2, 3]
    Tensor grid{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{theta, grid}, {alpha, beta}}; }
  };

  struct Backward {
    ConstTensor dgrid{};
    Tensor dtheta{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{dgrid, dtheta}, {alpha, beta}}; }
  };
};

// Interpolates x bilinearly at the grid's points. Outside of the image x is 0.
struct GridSample {
  Dims x{};     // batch, channels, height, width
  Dims size{};  // the height and width of the grid, and of y
  bool align_corners = true;
  Layout layout = Layout::nchw;
  DataType dtype = DataType::f32;

  bool operator==(const GridSample&) const = default;

  struct Forward {
    ConstTensor x{}, grid{};
    Tensor y{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, grid, y}, {alpha, beta}}; }
  };

  struct Backward {
    ConstTensor x{}, grid{}, dy{};
    Tensor dgrid{};  // optional
    Tensor dx{};
    double alpha = 1, beta = 0;

    Arguments arguments() const { return {{x, grid, dy, dgrid, dx}, {alpha, beta}}; }
  };
};

}  // namespace anydnn
