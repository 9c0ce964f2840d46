// Convolution as im2col and cuBLAS, in slices that shrink to fit the workspace.
//
// A slice is a block of rows by a block of columns. Its depth is taken in rounds: both factors are copied
// into dense matrices, and one batched call multiplies several chunks of them side by side, each into sums of
// its own. Those are merged at the end. Backward data is a product like the others, so there is no col2im and
// there are no atomics.
//
// Takes:    standard math, since cuBLAS orders its sums by the sizes, the batch size among them.
// Loses:    with few filters, where the copies cost more than the product, and with many groups.
// Accuracy: cuBLAS does not block its sums, so chunks are short and rounds are few.

#include "core/text.h"
#include "cuda/conv/algorithms.h"
#include "cuda/conv/output.cuh"

namespace anydnn::cuda {
namespace {

// A plain sum of n equal floats can be off by 0.375 n 2^-24. Together these keep that under 1e-5.
constexpr int64_t longest_chunk = 352, most_rounds = 64;
// More would not be faster, since a slice this large already outweighs its launches.
constexpr size_t ample_bytes = size_t{64} << 20;
// Of each matrix in the workspace, in floats. cuBLAS looks at alignment too when it picks a kernel.
constexpr int64_t alignment = 64;
constexpr int64_t cublas_tile = 128, least_side = 32;

struct Slicing {
  int64_t rows, columns;  // multiples of a quad, as is the chunk, so that cuBLAS can use 16-byte accesses
  int64_t chunk, parts;

  int64_t left_floats() const { return round_up(parts * chunk * rows, alignment); }
  int64_t right_floats() const { return round_up(parts * chunk * columns, alignment); }
  size_t bytes() const {
    return static_cast<size_t>(alignment + left_floats() + right_floats() + parts * rows * columns) *
           sizeof(float);
  }
};

// A dense copy of part of a factor, with the same neighbours, and with zeros past the factor's edges.
struct Panel {
  float* data;
  Index group, first_line, lines, first_step, steps;
  bool along_steps;

  constexpr Index pitch() const { return along_steps ? steps : lines; }
};

// A thread owns a quad of the panel.
__global__ void pack(const __grid_constant__ Factor factor, Panel panel, Divisor pitch, Index depth) {
  const Index first = item_of_thread() * quad;
  if (first >= panel.lines * panel.steps) return;
  Index outer = first;
  const Index inner = pitch.take_digit(outer);
  const auto line_at = [&](Index i) { return factor.line(panel.group, panel.first_line + i); };
  const auto step_at = [&](Index i) { return factor.step(panel.first_step + i, depth); };

  Place line = line_at(panel.along_steps ? outer : inner), step = step_at(panel.along_steps ? inner : outer);
  Floats<quad> values{};
  if (factor.in_quads) {
    if (factor.holds(line, step)) values = load<quad>(factor.address(line, step));
  } else {
    values[0] = factor.value(line, step);
#pragma unroll
    for (int i = 1; i < quad; ++i) {
      values[i] =
          panel.along_steps ? factor.value(line, step_at(inner + i)) : factor.value(line_at(inner + i), step);
    }
  }
  store(values, panel.data + first);
}

// sums[part][b's line][a's line] = beta * sums + the product over that part's chunk of the steps.
void multiply(cublasHandle_t cublas, const Panel& a, const Panel& b, int64_t chunk, float beta, float* sums) {
  const auto narrow = [](int64_t size) { return static_cast<int>(size); };
  const auto chunk_stride = [&](const Panel& panel) {
    return panel.along_steps ? chunk : chunk * panel.lines;
  };
  const float one = 1;
  // To cuBLAS, whose matrices are column-major, `a` must be lines by steps and `b` steps by lines.
  check(cublasSgemmStridedBatched(cublas, a.along_steps ? CUBLAS_OP_T : CUBLAS_OP_N,
                                  b.along_steps ? CUBLAS_OP_N : CUBLAS_OP_T, narrow(a.lines), narrow(b.lines),
                                  narrow(chunk), &one, a.data, narrow(a.pitch()), chunk_stride(a), b.data,
                                  narrow(b.pitch()), chunk_stride(b), &beta, sums, narrow(a.lines),
                                  int64_t{a.lines} * b.lines, narrow(a.steps / chunk)),
        "multiply with cuBLAS");
}

class Slices {
 public:
  Slices(const Slicing& slicing, const Call& call)
      : slicing_(slicing), stream_(stream_of(call)), cublas_(stream_.cublas()) {
    const uintptr_t to_alignment = -reinterpret_cast<uintptr_t>(call.workspace) % (alignment * sizeof(float));
    left_ = reinterpret_cast<float*>(call.workspace + to_alignment);
    right_ = left_ + slicing.left_floats();
    sums_ = right_ + slicing.right_floats();
  }

  void operator()(const Product& product) const {
    const auto [groups, rows, columns, depth] = product.extents;
    if (depth == 0)
      return merge_partials(stream_, product,
                            {.groups = narrow(groups), .rows = narrow(rows), .columns = narrow(columns)});
    for (int64_t group = 0; group < groups; ++group) {
      for (int64_t column = 0; column < columns; column += slicing_.columns) {
        for (int64_t row = 0; row < rows; row += slicing_.rows) {
          run_slice(product, narrow(group), Range{0, rows}.piece(row, slicing_.rows),
                    Range{0, columns}.piece(column, slicing_.columns));
        }
      }
    }
  }

 private:
  static Index narrow(int64_t value) { return static_cast<Index>(value); }

  void run_slice(const Product& product, Index group, Range rows, Range columns) const {
    const int64_t depth = product.extents.depth, chunk = even_block(depth, slicing_.chunk, quad);
    const int64_t parts = std::min(slicing_.parts, ceil_div(depth, chunk));
    const auto padded = [](Range lines) { return narrow(round_up(lines.size(), quad)); };
    for (int64_t first = 0; first < depth; first += parts * chunk) {
      const Index steps = narrow(std::min(parts * chunk, round_up(depth - first, chunk)));
      const auto packed = [&](const Factor& factor, Range lines, float* to) {
        const Panel panel{
            to, group, narrow(lines.begin), padded(lines), narrow(first), steps, factor.steps_are_neighbours};
        launch(stream_, grid_over(panel.lines * steps / quad), pack, factor, panel, Divisor(panel.pitch()),
               narrow(depth));
        return panel;
      };
      const Panel left = packed(product.left, rows, left_), right = packed(product.right, columns, right_);
      const bool by_rows = product.output.columns_are_neighbours;
      multiply(cublas_, by_rows ? right : left, by_rows ? left : right, chunk, first == 0 ? 0 : 1, sums_);
    }
    merge_partials(stream_, product,
                   {sums_, narrow(parts), group, narrow(rows.begin), narrow(columns.begin), 1, padded(rows),
                    padded(columns)});
  }

  const Slicing& slicing_;
  Stream& stream_;
  cublasHandle_t cublas_;
  float *left_, *right_, *sums_;
};

// The largest slices that fit the budget, or else the smallest that there are.
Slicing choose_slicing(const Extents& extents, const Gpu& gpu, size_t budget) {
  const int64_t chunk = even_block(extents.depth, longest_chunk, quad),
                chunks = ceil_div(extents.depth, chunk);
  const int64_t least_parts = std::max<int64_t>(1, ceil_div(chunks, most_rounds));
  const auto sliced = [&](int64_t rows, int64_t columns) {
    const int64_t tiles = ceil_div(rows, cublas_tile) * ceil_div(columns, cublas_tile);
    const int64_t busy_parts = std::min(chunks, 2 * gpu.processors / tiles);
    return Slicing{rows, columns, chunk, std::max(least_parts, busy_parts)};
  };
  const auto halved = [](int64_t total, int64_t side) {
    return even_block(total, side / 2 + quad - 1, quad);
  };

  Slicing slicing =
      sliced(even_block(extents.rows, max_indices, quad), even_block(extents.columns, max_indices, quad));
  while (slicing.bytes() > budget) {
    if (slicing.parts > least_parts) {
      slicing.parts = std::max(least_parts, slicing.parts / 2);
    } else if (std::max(slicing.rows, slicing.columns) <= least_side) {
      break;
    } else if (slicing.rows >= slicing.columns) {
      slicing = sliced(halved(extents.rows, slicing.rows), slicing.columns);
    } else {
      slicing = sliced(slicing.rows, halved(extents.columns, slicing.columns));
    }
  }
  return slicing;
}

double seconds(const Slicing& slicing, const Extents& extents, const Gpu& gpu) {
  const auto count = [](int64_t total, int64_t piece) { return static_cast<double>(ceil_div(total, piece)); };
  const auto rows = static_cast<double>(slicing.rows), columns = static_cast<double>(slicing.columns);
  const auto parts = static_cast<double>(slicing.parts), steps = parts * static_cast<double>(slicing.chunk);
  // cuBLAS has narrower tiles than its usual one, but they are slower.
  constexpr int64_t side = cublas_tile / 2;
  const double tiles = count(slicing.rows, side) * count(slicing.columns, side) * parts;
  const auto tile_flops = static_cast<double>(2 * side * side * slicing.chunk);
  const double sums_bytes = 2 * parts * rows * columns * sizeof(float);
  const double round =
      gpu.seconds({.bytes = 2 * (rows + columns) * steps * sizeof(float), .launches = 2}) +
      gpu.seconds({.flops = std::max<double>(tiles, gpu.processors) * tile_flops, .bytes = sums_bytes});
  const double slices = static_cast<double>(extents.groups) * count(extents.rows, slicing.rows) *
                        count(extents.columns, slicing.columns);
  return slices *
         (count(extents.depth, slicing.parts * slicing.chunk) * round + gpu.seconds({.bytes = sums_bytes}));
}

}  // namespace

Offer offer_im2col(const Request& request, const Gpu& gpu) {
  if (request.math == Math::strict)
    return decline("cuBLAS orders its sums by the batch size, which strict math rules out");
  const Products products(request.problem);
  const Extents& extents = products.largest();
  const Slicing slicing = choose_slicing(extents, gpu, std::min(workspace_budget(request), ample_bytes));
  if (slicing.bytes() > ample_bytes)
    return decline("sums of {} terms would need {} of workspace", extents.depth,
                   format_bytes(slicing.bytes()));
  return {.detail = fmt::format("slices of {} x {} x {}", slicing.rows, slicing.columns,
                                slicing.parts * slicing.chunk),
          .seconds = static_cast<double>(products.count()) * seconds(slicing, extents, gpu),
          .workspace_bytes = slicing.bytes(),
          .run = [products, slicing](const Call& call) {
            const Slices slices(slicing, call);
            products.for_each(call, std::cref(slices));
          }};
}

}  // namespace anydnn::cuda
