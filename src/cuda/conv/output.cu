#include "cuda/conv/output.cuh"

namespace anydnn::cuda {
namespace {

// `team` neighbouring threads share an output, so that few outputs with many parts still make enough threads.
__global__ void merge(const __grid_constant__ Product product, const __grid_constant__ Partials partials,
                      Divisor inner, Divisor outer, int team) {
  const Index member = threadIdx.x % team;
  Index index = blockIdx.x * (block_size / team) + threadIdx.x / team;
  const Index count = index < partials.size() ? partials.count : 0;
  double sum = 0;
  for (Index part = member; part < count; part += team)
    sum += partials.data[int64_t{part} * partials.size() + index];
  sum = merge_in_team(sum, team, [](double a, double b) { return a + b; });
  if (member != 0 || index >= partials.size()) return;

  const Index i = inner.take_digit(index), j = outer.take_digit(index);
  const bool by_rows = product.output.columns_are_neighbours;
  const Index row = partials.first_row + (by_rows ? j : i),
              column = partials.first_column + (by_rows ? i : j);
  if (row < product.extents.rows && column < product.extents.columns) {
    write_output(product, partials.first_group + index, row, column, static_cast<float>(sum));
  }
}

}  // namespace

void merge_partials(const Stream& stream, const Product& product, const Partials& partials) {
  constexpr Index parts_per_thread = 8;
  const auto team =
      static_cast<int>(std::bit_floor(std::clamp<Index>(partials.count / parts_per_thread, 1, warp_size)));
  const Divisor rows(partials.rows), columns(partials.columns);
  const bool by_rows = product.output.columns_are_neighbours;
  launch(stream, grid_over(int64_t{partials.size()} * team), merge, product, partials,
         by_rows ? columns : rows, by_rows ? rows : columns, team);
}

}  // namespace anydnn::cuda
