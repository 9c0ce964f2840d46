#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/places.h"
#include "reference/sum.h"

namespace anydnn::reference {
namespace {

double broadcast(const Values& values, int64_t index, const Dims& dims) {
  if (!values.present()) return 0;
  return values[values.dims == dims ? index : index_of(place_of(index, dims), values.dims)];
}

double combined(CombineKind kind, double a, double b) {
  switch (kind) {
    case CombineKind::add:
      return a + b;
    case CombineKind::multiply:
      return a * b;
    case CombineKind::min:
      return std::isnan(b) ? b : std::min(a, b);
    case CombineKind::max:
      return std::isnan(b) ? b : std::max(a, b);
    case CombineKind::sqrt:
      return std::sqrt(a);
    case CombineKind::complement:
      break;
  }
  return 1 - a;
}

// Of the first NaN, or else of the first extreme.
size_t winner(ReduceKind kind, const std::vector<double>& values) {
  const auto nan = std::ranges::find_if(values, [](double value) { return std::isnan(value); });
  const auto key = [&](double value) {
    return kind == ReduceKind::min ? -value : kind == ReduceKind::max ? value : std::abs(value);
  };
  return static_cast<size_t>((nan != values.end() ? nan : std::ranges::max_element(values, {}, key)) -
                             values.begin());
}

double reduced(ReduceKind kind, const std::vector<double>& values) {
  if (kind == ReduceKind::min || kind == ReduceKind::max) return values[winner(kind, values)];
  if (kind == ReduceKind::max_abs) return std::abs(values[winner(kind, values)]);
  long double product = 1;
  Sum sum;
  for (const double value : values) {
    if (value != 0 || kind == ReduceKind::product) product *= value;
    sum += kind == ReduceKind::norm1 ? std::abs(value) : kind == ReduceKind::norm2 ? value * value : value;
  }
  if (kind == ReduceKind::product || kind == ReduceKind::product_of_nonzeros)
    return static_cast<double>(product);
  if (kind == ReduceKind::mean) return sum.value() / static_cast<double>(values.size());
  return kind == ReduceKind::norm2 ? std::sqrt(sum.value()) : sum.value();
}

}  // namespace

void evaluate(const Fill& /*fill*/, Pass /*pass*/, Evaluation& evaluation) {
  for (double& y : evaluation.operands[0].data) evaluation.blend(1, y);
}

void evaluate(const Transform& /*transform*/, Pass /*pass*/, Evaluation& evaluation) {
  auto [x, y] = evaluation.first<2>();
  for (int64_t i = 0; i < std::ssize(y.data); ++i) evaluation.blend(broadcast(x, i, y.dims), y[i]);
}

void evaluate(const Combine& combine, Pass /*pass*/, Evaluation& evaluation) {
  auto [a, b, c] = evaluation.first<3>();
  const Scalars& scalars = evaluation.scalars;
  for (int64_t i = 0; i < std::ssize(c.data); ++i) {
    c[i] = combined(combine.kind, scalars.alpha * broadcast(a, i, c.dims),
                    scalars.z_scale * broadcast(b, i, c.dims)) +
           (scalars.beta == 0 ? 0 : scalars.beta * c[i]);
  }
}

void evaluate(const Reduce& reduce, Pass /*pass*/, Evaluation& evaluation) {
  auto [x, y, indices] = evaluation.first<3>();
  std::vector<std::vector<double>> inputs(y.data.size());
  for (int64_t i = 0; i < std::ssize(x.data); ++i)
    inputs[static_cast<size_t>(index_of(place_of(i, x.dims), y.dims))].push_back(x[i]);
  for (size_t i = 0; i < inputs.size(); ++i) {
    evaluation.blend(reduced(reduce.kind, inputs[i]), y.data[i]);
    if (indices.present()) indices.data[i] = static_cast<double>(winner(reduce.kind, inputs[i]));
  }
}

}  // namespace anydnn::reference
