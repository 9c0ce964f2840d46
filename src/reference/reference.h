// The oracle: each operation's formula as plain loops over doubles. It shares no arithmetic with the back
// ends.
#pragma once

#include <cstdint>
#include <tuple>
#include <utility>
#include <vector>

#include "anydnn/problem.h"

namespace anydnn::reference {

// An operand's elements in row-major order, whatever the layout. An absent operand has no dimensions.
struct Values {
  Dims dims;
  std::vector<double> data;

  bool present() const { return !dims.empty(); }
  double value_or(int64_t index, double if_absent) const { return present() ? (*this)[index] : if_absent; }
  double operator[](int64_t index) const { return data[static_cast<size_t>(index)]; }
  double& operator[](int64_t index) { return data[static_cast<size_t>(index)]; }
};

struct Evaluation {
  std::vector<Values> operands;  // in the order of anydnn::operands(); outputs are overwritten
  Scalars scalars{};
  // Only outputs whose index is a multiple of this need be computed. It makes large products affordable.
  int64_t sample_step = 1;

  // For `auto [x, dy, dx] = evaluation.first<3>();`, which names references to the operands.
  template <size_t count>
  auto first() {
    return [&]<size_t... i>(std::index_sequence<i...>) {
      return std::tie(operands[i]...);
    }(std::make_index_sequence<count>());
  }

  void blend(double result, double& output) const {
    output = scalars.alpha * result + (scalars.beta == 0 ? 0 : scalars.beta * output);
  }
};

// An evaluation's operands by name. One that the problem lacks is absent.
class Named {
 public:
  Named(const Problem& problem, Evaluation& evaluation)
      : described_(operands(problem)), evaluation_(evaluation) {}

  Values& operator[](std::string_view name);

 private:
  std::vector<Operand> described_;
  Evaluation& evaluation_;
  Values absent_;
};

// Operations are in normal form, as Plan::problem() and parse_problem() give them.
void evaluate(const Problem& problem, Evaluation& evaluation);

void evaluate(const Conv& conv, Pass pass, Evaluation& evaluation);
void evaluate(const Matmul& matmul, Pass pass, Evaluation& evaluation);
void evaluate(const Norm& norm, Pass pass, Evaluation& evaluation);
void evaluate(const Activation& activation, Pass pass, Evaluation& evaluation);
void evaluate(const Pool& pool, Pass pass, Evaluation& evaluation);
void evaluate(const Softmax& softmax, Pass pass, Evaluation& evaluation);
void evaluate(const Dropout& dropout, Pass pass, Evaluation& evaluation);
void evaluate(const LocalNorm& norm, Pass pass, Evaluation& evaluation);
void evaluate(const Fill& fill, Pass pass, Evaluation& evaluation);
void evaluate(const Transform& transform, Pass pass, Evaluation& evaluation);
void evaluate(const Combine& combine, Pass pass, Evaluation& evaluation);
void evaluate(const Reduce& reduce, Pass pass, Evaluation& evaluation);
void evaluate(const Ctc& ctc, Pass pass, Evaluation& evaluation);
void evaluate(const AffineGrid& grid, Pass pass, Evaluation& evaluation);
void evaluate(const GridSample& sample, Pass pass, Evaluation& evaluation);
void evaluate(const Im2col& im2col, Pass pass, Evaluation& evaluation);

}  // namespace anydnn::reference
