// The matrices of Winograd's minimal filtering, F(m, r), derived at compile time from interpolation points.
//
// A correlation of m outputs with r taps is the transpose of a product of polynomials, and that product is
// fixed by its values at n = m + r - 1 points, one of them infinity. With d the input and g the filter:
//
//   y = A^T [(G g) * (B^T d)]      n multiplications instead of m r, along each axis
//
// A and G evaluate polynomials at the points, and B^T holds Lagrange's polynomials. The gradient of the
// filter comes from the same three: dg = G^T [(A dy) * (B^T d)].
#pragma once

namespace anydnn::math {

inline constexpr int max_winograd_points = 8;

struct Coefficients {
  int rows = 0;
  int columns = 0;
  double at[max_winograd_points][max_winograd_points] = {};

  constexpr Coefficients transposed() const {
    Coefficients result{columns, rows};
    for (int i = 0; i < rows; ++i) {
      for (int j = 0; j < columns; ++j) result.at[j][i] = at[i][j];
    }
    return result;
  }
};

// A matrix as the product second * first of two sparser ones.
struct Transform {
  Coefficients first, second;
};

class Winograd {
 public:
  // The finite points are pairs of opposite sign, after a zero if their number is odd. Of all multiples of
  // 1/8, these give the least rounding error with 3 taps on uncorrelated data, and they keep A and B exact in
  // binary.
  constexpr Winograd(int tile, int taps) : tile_(tile), taps_(taps), finite_(tile + taps - 2) {
    constexpr double magnitudes[][3] = {{1},        {1}, {0.375, 1.25}, {0.625, 1.5}, {0.25, 0.875, 1.75},
                                        {0.5, 1, 2}};
    for (int i = first_pair(), pair = 0; i < finite_; i += 2, ++pair) {
      points_[i] = magnitudes[finite_ - 2][pair];
      points_[i + 1] = -points_[i];
    }
  }

  constexpr Transform input() const { return to_points(lagrange()); }                   // B^T
  constexpr Transform filter() const { return to_points(scaled_powers()); }             // G
  constexpr Transform output_gradient() const { return to_points(powers(tile_)); }      // A
  constexpr Transform output() const { return from_points(powers(tile_)); }             // A^T
  constexpr Transform filter_gradient() const { return from_points(scaled_powers()); }  // G^T

 private:
  constexpr int first_pair() const { return finite_ % 2; }

  // At infinity a polynomial's value is its leading coefficient.
  constexpr Coefficients powers(int count) const {
    Coefficients m{finite_ + 1, count};
    for (int i = 0; i < finite_; ++i) {
      for (int j = 0; j < count; ++j) m.at[i][j] = j == 0 ? 1 : m.at[i][j - 1] * points_[i];
    }
    m.at[finite_][count - 1] = 1;
    return m;
  }

  constexpr double denominator(int i) const {
    double product = 1;
    for (int l = 0; l < finite_; ++l) product *= l == i ? 1 : points_[i] - points_[l];
    return product;
  }

  // Lagrange's denominators go to the filter, which is transformed least often. Their signs stay behind.
  constexpr Coefficients scaled_powers() const {
    Coefficients m = powers(taps_);
    for (int i = 0; i < finite_; ++i) {
      for (double& value : m.at[i]) value /= denominator(i) < 0 ? -denominator(i) : denominator(i);
    }
    return m;
  }

  // Row i is the product of (x - point) over the other finite points.
  constexpr Coefficients lagrange() const {
    Coefficients m{finite_ + 1, finite_ + 1};
    for (int i = 0; i <= finite_; ++i) {
      m.at[i][0] = i < finite_ && denominator(i) < 0 ? -1 : 1;
      for (int l = 0; l < finite_; ++l) {
        for (int j = finite_; j >= 0 && l != i; --j)
          m.at[i][j] = (j > 0 ? m.at[i][j - 1] : 0) - points_[l] * m.at[i][j];
      }
    }
    return m;
  }

  // The rows for p and -p are the sum and the difference of the same even and odd terms.
  // Computing those once halves the work.
  constexpr Transform by_parity(const Coefficients& m) const {
    Transform t{m, {m.rows, m.rows}};
    for (int i = 0; i < m.rows; ++i) t.second.at[i][i] = 1;
    for (int even = first_pair(), odd = even + 1; odd < finite_; even += 2, odd += 2) {
      for (int j = 0; j < m.columns; ++j) {
        t.first.at[even][j] = j % 2 == 0 ? m.at[even][j] : 0;
        t.first.at[odd][j] = j % 2 == 1 ? m.at[even][j] : 0;
      }
      t.second.at[even][odd] = t.second.at[odd][even] = 1;
      t.second.at[odd][odd] = -1;
    }
    return t;
  }

  // The odd terms' last factor moves into the sum and the difference, where a multiply-add has room for it.
  constexpr Transform to_points(const Coefficients& m) const {
    Transform t = by_parity(m);
    for (int odd = first_pair() + 1; odd < finite_; odd += 2) {
      double factor = 1;
      for (const double value : t.first.at[odd]) factor = value != 0 ? value : factor;
      for (double& value : t.first.at[odd]) value /= factor;
      t.second.at[odd - 1][odd] = factor;
      t.second.at[odd][odd] = -factor;
    }
    return t;
  }

  constexpr Transform from_points(const Coefficients& m) const {
    const Transform t = by_parity(m);
    return {t.second.transposed(), t.first.transposed()};
  }

  int tile_;
  int taps_;
  int finite_;
  double points_[max_winograd_points] = {};
};

}  // namespace anydnn::math
