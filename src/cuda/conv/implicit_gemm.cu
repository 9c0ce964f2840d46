// Convolution without workspace: a tiled matrix product that gathers its factors straight from the tensors.
//
// A block of 128 threads owns a tile of the output, and goes through the depth in slabs of 16 steps. While it
// multiplies one slab out of shared memory, the next is on its way from global memory into registers, and the
// places of the one after that are being worked out. A thread owns span x span patches of 4 x 4 outputs, half
// a tile apart, so that a warp's reads of shared memory meet no bank twice.
//
// Takes:    everything.
// Loses:    to cuBLAS when there are many filters, and on narrow groups, which leave most of a tile idle.
// Accuracy: sums move into totals every 256 steps and keep what that rounded off, so their error does
//           not grow with the depth.

#include <cfloat>

#include "cuda/conv/algorithms.h"
#include "cuda/conv/output.cuh"

namespace anydnn::cuda {
namespace {

constexpr int threads = 128, threads_across = 8, threads_down = threads / threads_across;
constexpr int slab_steps = 16, slabs_per_run = 16;

// A factor's part of shared memory. Slabs alternate between the two copies, which saves a barrier.
template <int lines>
struct Staged {
  static constexpr int pitch = lines + quad;  // spreads a column over the banks

  alignas(16) float slabs[2][slab_steps][pitch];
  Place line_places[lines];
  Place step_places[2][slab_steps];
};

// One thread's share of a slab, between global and shared memory.
template <int lines>
class Carrier {
 public:
  __device__ Carrier(const Factor& factor, Staged<lines>& staged) : factor_(factor), staged_(staged) {}

  __device__ void find_lines(Index group, Index first) const {
    if (threadIdx.x < lines) staged_.line_places[threadIdx.x] = factor_.line(group, first + threadIdx.x);
  }

  // Done by the first threads of one warp, so that the two factors do not wait for each other.
  __device__ void find_steps(Index warp, int copy, Index first, Index end) const {
    const Index step = threadIdx.x - warp * warp_size;
    if (step < slab_steps) staged_.step_places[copy][step] = factor_.step(first + step, end);
  }

  __device__ void fetch(int copy) {
    for_each_access([&]<int width, bool along_steps>(int held, Index line, Index step) {
      const Place &line_place = staged_.line_places[line], &step_place = staged_.step_places[copy][step];
      Floats<width> values{};
      if (factor_.holds(line_place, step_place))
        values = load<width>(factor_.address(line_place, step_place));
      for (int i = 0; i < width; ++i) held_[held + i] = values[i];
    });
  }

  __device__ void stash(int copy) const {
    for_each_access([&]<int width, bool along_steps>(int held, Index line, Index step) {
      Floats<width> values;
      for (int i = 0; i < width; ++i) values[i] = held_[held + i];
      if constexpr (along_steps) {
        for (int i = 0; i < width; ++i) staged_.slabs[copy][step + i][line] = values[i];
      } else {
        store(values, &staged_.slabs[copy][step][line]);
      }
    });
  }

 private:
  static constexpr int share = lines * slab_steps / threads;

  // Neighbouring threads take neighbours in memory, whichever way those run.
  template <class Visit>
  __device__ __forceinline__ void for_each_access(const Visit& visit) const {
    if (factor_.in_quads) {
      factor_.steps_are_neighbours ? accesses<quad, true>(visit) : accesses<quad, false>(visit);
    } else {
      factor_.steps_are_neighbours ? accesses<1, true>(visit) : accesses<1, false>(visit);
    }
  }

  template <int width, bool along_steps, class Visit>
  __device__ __forceinline__ static void accesses(const Visit& visit) {
    constexpr int length = along_steps ? slab_steps : lines;
    const Index inner = threadIdx.x * width % length, first_outer = threadIdx.x * width / length;
#pragma unroll
    for (int held = 0; held < share; held += width) {
      const Index outer = first_outer + held * threads / length;
      visit.template operator()<width, along_steps>(held, along_steps ? outer : inner,
                                                    along_steps ? inner : outer);
    }
  }

  const Factor& factor_;
  Staged<lines>& staged_;
  Floats<share> held_{};
};

// One thread's share of a tile of the output.
template <int span>
class Sums {
 public:
  static constexpr int side = span * quad, rows = threads_down * side, columns = threads_across * side;

  __device__ void add_slab(const Staged<rows>& left, const Staged<columns>& right, int copy) {
#pragma unroll
    for (int step = 0; step < slab_steps; ++step) {
      std::array<Floats<quad>, span> a, b;
      for (int patch = 0; patch < span; ++patch) {
        a[patch] = load<quad>(&left.slabs[copy][step][row(patch * quad)]);
        b[patch] = load<quad>(&right.slabs[copy][step][column(patch * quad)]);
      }
      for_each(
          [&](int i, int j) { run_[i][j] = fmaf(a[i / quad][i % quad], b[j / quad][j % quad], run_[i][j]); });
    }
  }

  // The next run starts from what this addition loses (Kahan, 1965). An infinite total has lost nothing.
  __device__ void end_run() {
    for_each([&](int i, int j) {
      const float total = total_[i][j] + run_[i][j];
      run_[i][j] = fabsf(total) <= FLT_MAX ? run_[i][j] - (total - total_[i][j]) : 0;
      total_[i][j] = total;
    });
  }

  __device__ void put(float (&tile)[rows][columns + 1]) const {
    for_each([&](int i, int j) { tile[row(i)][column(j)] = total_[i][j] + run_[i][j]; });
  }

 private:
  __device__ static Index row(int i) {
    return (i / quad * threads_down + threadIdx.x / threads_across) * quad + i % quad;
  }
  __device__ static Index column(int j) {
    return (j / quad * threads_across + threadIdx.x % threads_across) * quad + j % quad;
  }

  template <class Visit>
  __device__ __forceinline__ static void for_each(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < side; ++i) {
#pragma unroll
      for (int j = 0; j < side; ++j) visit(i, j);
    }
  }

  float run_[side][side]{}, total_[side][side]{};
};

struct Tiling {
  int span = 1;
  int64_t tiles_down = 0, tiles_across = 0;
  int64_t parts = 1, part_depth = 0;  // the depth is split when tiles alone would leave the GPU idle

  constexpr int64_t rows() const { return span * Sums<1>::rows; }
  constexpr int64_t columns() const { return span * Sums<1>::columns; }
};

// blockIdx.x is the tile, and blockIdx.y the part of the depth. With several parts, sums go to `partials`.
template <int span>
__global__ void __launch_bounds__(threads)
    multiply_tiles(const __grid_constant__ Product product, Divisor tiles_across, Divisor tiles_down,
                   Index part_depth, const __grid_constant__ Partials partials) {
  constexpr int rows = Sums<span>::rows, columns = Sums<span>::columns;
  __shared__ union {
    struct {
      Staged<rows> left;
      Staged<columns> right;
    } factors;
    float tile[rows][columns + 1];
  } shared;

  Index group = blockIdx.x;
  const Index first_column = tiles_across.take_digit(group) * columns,
              first_row = tiles_down.take_digit(group) * rows;
  const Index begin = blockIdx.y * part_depth;
  const Index end = std::min(begin + part_depth, static_cast<Index>(product.extents.depth));

  Carrier<rows> left(product.left, shared.factors.left);
  Carrier<columns> right(product.right, shared.factors.right);
  const auto find_steps = [&](Index slab) {
    left.find_steps(0, slab % 2, begin + slab * slab_steps, end);
    right.find_steps(1, slab % 2, begin + slab * slab_steps, end);
  };
  left.find_lines(group, first_row);
  right.find_lines(group, first_column);
  find_steps(0);
  __syncthreads();

  // Turn t brings in slab t and multiplies slab t - 1.
  Sums<span> sums;
  const Index slabs = (end - begin + slab_steps - 1) / slab_steps;
  for (Index turn = 0; turn <= slabs; ++turn) {
    const int copy = turn % 2;
    left.fetch(copy);
    right.fetch(copy);
    find_steps(turn + 1);
    if (turn > 0) sums.add_slab(shared.factors.left, shared.factors.right, 1 - copy);
    if (turn % slabs_per_run == slabs_per_run - 1) sums.end_run();
    left.stash(copy);
    right.stash(copy);
    __syncthreads();
  }

  // Through shared memory, so that the output is written along its own neighbours.
  sums.put(shared.tile);
  __syncthreads();
  const bool by_rows = product.output.columns_are_neighbours;
#pragma unroll 1
  for (Index i = threadIdx.x; i < rows * columns; i += threads) {
    const Index down = by_rows ? i / columns : i % rows, across = by_rows ? i % columns : i / rows;
    const Index row = first_row + down, column = first_column + across;
    if (row >= product.extents.rows || column >= product.extents.columns) continue;
    if (partials.data == nullptr) {
      write_output(product, group, row, column, shared.tile[down][across]);
    } else {
      const Index place = by_rows ? row * partials.columns + column : column * partials.rows + row;
      partials.data[(blockIdx.y * partials.groups + group) * partials.rows * partials.columns + place] =
          shared.tile[down][across];
    }
  }
}

double seconds(const Tiling& tiling, const Extents& extents, const Gpu& gpu) {
  // The rest of the instructions fetch and stash, and a small tile does as much of that for fewer products.
  const double share_of_products = tiling.span == 1 ? 0.5 : 0.8;
  const int64_t blocks = extents.groups * tiling.tiles_down * tiling.tiles_across * tiling.parts;
  const auto tile_outputs =
      static_cast<double>(round_up(blocks, gpu.processors) * tiling.rows() * tiling.columns());
  const auto bytes = static_cast<double>(extents.outputs() * tiling.parts) * sizeof(float);
  return gpu.seconds(
      {.flops = 2 * tile_outputs * static_cast<double>(tiling.part_depth + slab_steps) / share_of_products,
       .bytes = bytes,
       .launches = tiling.parts > 1 ? 2.0 : 1.0});
}

// Parts change the sums, and their number follows from the batch size. The tile's size changes nothing.
Tiling choose_tiling(const Extents& extents, const Gpu& gpu, bool may_split) {
  constexpr int64_t least_part_depth = int64_t{8} * slab_steps;
  const auto tiled = [&](int span) {
    Tiling tiling{.span = span};
    tiling.tiles_down = ceil_div(extents.rows, tiling.rows());
    tiling.tiles_across = ceil_div(extents.columns, tiling.columns());
    // A processor has the registers for two blocks of large tiles, or four of small ones.
    const int64_t room = gpu.processors * 4 / span,
                  tiles = extents.groups * tiling.tiles_down * tiling.tiles_across;
    const int64_t most_parts = std::min({room / std::max<int64_t>(tiles, 1), extents.depth / least_part_depth,
                                         static_cast<int64_t>(Stream::scratch_bytes / sizeof(float)) /
                                             std::max<int64_t>(extents.outputs(), 1)});
    tiling.part_depth =
        round_up(ceil_div(extents.depth, may_split ? std::max<int64_t>(most_parts, 1) : 1), slab_steps);
    if (extents.depth > 0) tiling.parts = ceil_div(extents.depth, tiling.part_depth);
    return tiling;
  };
  const Tiling small = tiled(1), large = tiled(2);
  return seconds(large, extents, gpu) < seconds(small, extents, gpu) ? large : small;
}

void run(const Stream& stream, const Product& product, bool may_split) {
  const Extents& extents = product.extents;
  const Tiling tiling = choose_tiling(extents, stream.gpu(), may_split);
  const Partials partials{.data = tiling.parts > 1 ? stream.scratch<float>() : nullptr,
                          .count = static_cast<Index>(tiling.parts),
                          .groups = static_cast<Index>(extents.groups),
                          .rows = static_cast<Index>(extents.rows),
                          .columns = static_cast<Index>(extents.columns)};
  launch(stream, {extents.groups * tiling.tiles_down * tiling.tiles_across, tiling.parts, threads},
         tiling.span == 1 ? multiply_tiles<1> : multiply_tiles<2>, product, Divisor(tiling.tiles_across),
         Divisor(tiling.tiles_down), static_cast<Index>(tiling.part_depth), partials);
  if (tiling.parts > 1) merge_partials(stream, product, partials);
}

}  // namespace

Offer offer_implicit_gemm(const Request& request, const Gpu& gpu) {
  const Products products(request.problem);
  const bool may_split = request.math != Math::strict || request.problem.pass == Pass::backward_filter;
  const Tiling tiling = choose_tiling(products.largest(), gpu, may_split);
  return {.detail = fmt::format("tiles of {} x {}{}", tiling.rows(), tiling.columns(),
                                tiling.parts > 1 ? fmt::format(", sums in {} parts", tiling.parts) : ""),
          .seconds = static_cast<double>(products.count()) * seconds(tiling, products.largest(), gpu),
          .run = [products, may_split](const Call& call) {
            const auto run_one = [&](const Product& product) { run(stream_of(call), product, may_split); };
            products.for_each(call, std::cref(run_one));
          }};
}

}  // namespace anydnn::cuda
