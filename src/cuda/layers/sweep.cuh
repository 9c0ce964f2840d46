// The one engine for layers that are bound by memory. A sweep has two phases, either of which may be missing:
//
//   reduce   sums over each line, which then turn into the line's coefficients
//   apply    each element of the output, from the inputs and its line's coefficients
//
// blocking.h says what each thread owns. If a block has whole lines, one kernel does it all, and the second
// phase rereads from cache. If lines are cut, the phases are two kernels, and a third between them merges the
// pieces. There are no atomics, so sums have a fixed order.
//
// An operation is a Job with these members. `values` holds one element of each operand.
//
//   lines, operands                     what a line is, and how many tensors there are
//   Coefficients, start(line)           what is known before the sums
// to reduce:
//   Run, add(run, coefficients, values) a short sum, in floats; a Run starts as {}
//   Total, total_of(run), merge(a, b)   a long one; a Total starts as {} too
//   finish(line, total)                 gives the coefficients; called once for each line, so it may write
//   byproduct                           optional: an operand that add() sets, and that is stored if present
// to apply:
//   output, apply(coefficients, values) the operand that gets the blended result, and that result
#pragma once

#include "cuda/layers/blocking.h"
#include "cuda/runtime/kernel.cuh"

namespace anydnn::cuda {

enum class Read { never, to_reduce, to_apply, always };

struct SweepOperand {
  const Tensor& tensor;  // may be absent, unless it is the first
  Read read = Read::never;
};

namespace sweeping {

template <class Job>
concept Reduces = requires { typename Job::Total; };
template <class Job>
concept Applies = requires { Job::output; };
template <class Job>
concept HasByproduct = requires { Job::byproduct; };

template <size_t operands>
struct Tensors {
  using Offsets = std::array<int64_t, operands>;

  std::array<float*, operands> data{};
  std::array<bool, operands> to_reduce{}, to_apply{};  // which ones each phase reads
  bool aligned = true;
  Indexer<operands, 4> lines{};
  Indexer<operands, Dims::max_rank> places{};
  Blocking blocking{};
  Blend blend{};
};

__device__ inline Index first_line(const Blocking& blocking) { return blockIdx.x * blocking.block_lines(); }

// One thread's share of the tensors. Its `width` lanes are different lines, or different places in one.
template <size_t operands, int width>
class Share {
 public:
  using Offsets = typename Tensors<operands>::Offsets;
  using Values = std::array<float, operands>;
  using Lanes = std::array<Values, width>;

  __device__ explicit Share(const Tensors<operands>& tensors)
      : tensors_(tensors), blocking_(tensors.blocking) {
    const Index x = threadIdx.x % blocking_.across * width, y = threadIdx.x / blocking_.across;
    line_ = blocking_.across_lines ? x : y;
    place_ = blocking_.across_lines ? y : x;
    const Index chunk_end = (blockIdx.y + 1) * blocking_.chunk;
    end_ = has_lines() ? std::min(chunk_end, blocking_.places) : 0;
  }

  __device__ bool has_lines() const { return first_line(blocking_) + line_ < blocking_.lines; }
  // Both count from the block's first.
  __device__ Index line(int lane) const { return line_ + (blocking_.across_lines ? lane : 0); }
  __device__ Index place(int lane) const { return place_ + (blocking_.across_lines ? 0 : lane); }

  __device__ Index begin() const { return blockIdx.y * blocking_.chunk + place_; }
  __device__ Index end() const { return end_; }

  // Calls visit(lanes, offsets) for each step from one place up to another. Several steps are loaded before
  // the first is used, which the compiler cannot arrange, since an output may be an input.
  template <class Visit>
  __device__ void walk(Index from, Index to, const std::array<bool, operands>& reads,
                       const Visit& visit) const {
    constexpr int in_flight = operands * width > 8 ? 2 : 4;
    const Offsets origin = tensors_.lines(first_line(blocking_) + line_);
    const Index step = blocking_.step();
    for (Index place = from; place < to; place += in_flight * step) {
      std::array<Offsets, in_flight> offsets{};
      std::array<Lanes, in_flight> loaded{};
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (place + i * step >= to) break;
        offsets[i] = tensors_.places(place + i * step, origin);
        read(reads, offsets[i], loaded[i]);
      }
#pragma unroll
      for (int i = 0; i < in_flight; ++i) {
        if (place + i * step < to) visit(loaded[i], offsets[i]);
      }
    }
  }

  __device__ void write(size_t operand, const Offsets& offsets, const Lanes& lanes) const {
    Floats<width> values;
    for (int lane = 0; lane < width; ++lane) values[lane] = lanes[lane][operand];
    store(values, tensors_.data[operand] + offsets[operand], tensors_.aligned);
  }

 private:
  __device__ void read(const std::array<bool, operands>& reads, const Offsets& offsets, Lanes& lanes) const {
#pragma unroll
    for (size_t operand = 0; operand < operands; ++operand) {
      if (!reads[operand]) continue;
      const Floats<width> values = load<width>(tensors_.data[operand] + offsets[operand], tensors_.aligned);
      for (int lane = 0; lane < width; ++lane) lanes[lane][operand] = values[lane];
    }
  }

  const Tensors<operands>& tensors_;
  const Blocking& blocking_;
  Index line_, place_, end_;
};

// Each of the block's first threads speaks for one of its lines.
__device__ inline bool leads_a_line(const Blocking& blocking) {
  return threadIdx.x < blocking.block_lines() && first_line(blocking) + threadIdx.x < blocking.lines;
}

// The total over the block's chunk, for the threads that lead a line.
template <class Job, int width>
__device__ typename Job::Total reduce(const Job& job, const Tensors<Job::operands>& tensors) {
  // Short enough for floats to stay accurate, and long enough that a GPU with slow doubles is not held up.
  constexpr int run_steps = 32;
  using Total = typename Job::Total;
  const Blocking& blocking = tensors.blocking;
  const Share<Job::operands, width> share(tensors);
  const Index lines = blocking.block_lines();

  __shared__ Total totals[Blocking::threads * width];
  const auto own_total = [&](int lane) -> Total& {
    return totals[share.place(lane) * lines + share.line(lane)];
  };
  std::array<typename Job::Coefficients, width> coefficients{};
  for (int lane = 0; lane < width; ++lane) {
    own_total(lane) = {};
    if (share.has_lines()) coefficients[lane] = job.start(first_line(blocking) + share.line(lane));
  }

  const Index run_places = run_steps * blocking.step();
  for (Index from = share.begin(); from < share.end(); from += run_places) {
    std::array<typename Job::Run, width> runs{};
    share.walk(from, std::min(from + run_places, share.end()), tensors.to_reduce,
               [&](auto& lanes, const auto& offsets) {
                 for (int lane = 0; lane < width; ++lane)
                   job.add(runs[lane], coefficients[lane], lanes[lane]);
                 if constexpr (HasByproduct<Job>) {
                   if (tensors.data[Job::byproduct] != nullptr) share.write(Job::byproduct, offsets, lanes);
                 }
               });
#pragma unroll
    for (int lane = 0; lane < width; ++lane)
      own_total(lane) = job.merge(own_total(lane), job.total_of(runs[lane]));
  }

  // Fold the upper half of the totals onto the lower, until each line has one.
  for (Index half = Blocking::threads * width / 2; half >= lines; half /= 2) {
    __syncthreads();
    for (Index i = threadIdx.x; i < half; i += Blocking::threads)
      totals[i] = job.merge(totals[i], totals[i + half]);
  }
  return totals[threadIdx.x];  // which this thread was the last to write
}

template <class Job, int width>
__device__ void apply(const Job& job, const Tensors<Job::operands>& tensors,
                      const typename Job::Coefficients& led) {
  const Share<Job::operands, width> share(tensors);
  __shared__ typename Job::Coefficients of_line[Blocking::threads];
  of_line[threadIdx.x] = led;
  __syncthreads();
  std::array<typename Job::Coefficients, width> coefficients;
  for (int lane = 0; lane < width; ++lane) coefficients[lane] = of_line[share.line(lane)];

  share.walk(share.begin(), share.end(), tensors.to_apply, [&](auto& lanes, const auto& offsets) {
    for (int lane = 0; lane < width; ++lane) {
      float& output = lanes[lane][Job::output];
      output = tensors.blend(job.apply(coefficients[lane], lanes[lane]), output);
    }
    share.write(Job::output, offsets, lanes);
  });
}

// Kernels

// That a processor must have the registers for. Left to itself, the compiler spills to squeeze in one more.
template <class Job, int width>
constexpr int least_blocks = Job::operands > 3 || Job::operands* width > 8 ? 2 : 4;

template <class Job, int width>
__global__ void __launch_bounds__(Blocking::threads, least_blocks<Job, width>)
    sweep_whole_lines(const __grid_constant__ Job job,
                      const __grid_constant__ Tensors<Job::operands> tensors) {
  const Index line = first_line(tensors.blocking) + threadIdx.x;
  typename Job::Coefficients coefficients{};
  if constexpr (Reduces<Job>) {
    const typename Job::Total total = reduce<Job, width>(job, tensors);
    if (leads_a_line(tensors.blocking)) coefficients = job.finish(line, total);
  } else {
    if (leads_a_line(tensors.blocking)) coefficients = job.start(line);
  }
  if constexpr (Applies<Job>) apply<Job, width>(job, tensors, coefficients);
}

// `pieces` is lines by chunks.
template <class Job, int width>
__global__ void __launch_bounds__(Blocking::threads, least_blocks<Job, width>)
    reduce_pieces(const __grid_constant__ Job job, const __grid_constant__ Tensors<Job::operands> tensors,
                  typename Job::Total* pieces) {
  const typename Job::Total total = reduce<Job, width>(job, tensors);
  const Index line = first_line(tensors.blocking) + threadIdx.x;
  if (leads_a_line(tensors.blocking)) pieces[line * tensors.blocking.chunks + blockIdx.y] = total;
}

// A block is one warp, and has one line.
template <class Job>
__global__ void merge_pieces(const __grid_constant__ Job job, const typename Job::Total* pieces, Index chunks,
                             typename Job::Coefficients* coefficients) {
  using Total = typename Job::Total;
  const Index line = blockIdx.x;
  Total total{};
  for (Index chunk = threadIdx.x; chunk < chunks; chunk += warp_size)
    total = job.merge(total, pieces[line * chunks + chunk]);
  total = merge_in_team(total, warp_size, [&](const Total& a, const Total& b) { return job.merge(a, b); });
  if (threadIdx.x == 0) coefficients[line] = job.finish(line, total);
}

template <class Job, int width>
__global__ void __launch_bounds__(Blocking::threads, least_blocks<Job, width>)
    apply_pieces(const __grid_constant__ Job job, const __grid_constant__ Tensors<Job::operands> tensors,
                 const typename Job::Coefficients* coefficients) {
  typename Job::Coefficients led{};
  if (leads_a_line(tensors.blocking)) led = coefficients[first_line(tensors.blocking) + threadIdx.x];
  apply<Job, width>(job, tensors, led);
}

// Launchers

template <class Job, int width>
void launch_phases(const Stream& stream, const Job& job, const Tensors<Job::operands>& tensors) {
  const Blocking& blocking = tensors.blocking;
  const Grid grid{blocking.blocks(), blocking.chunks, Blocking::threads};
  if constexpr (Reduces<Job> && Job::lines != Lines::positions) {
    using Total = typename Job::Total;
    using Coefficients = typename Job::Coefficients;
    static_assert(Blocking::max_pieces * (sizeof(Total) + sizeof(Coefficients)) <= Stream::scratch_bytes);
    if (blocking.chunks > 1) {
      auto* pieces = stream.scratch<Total>();
      auto* coefficients = reinterpret_cast<Coefficients*>(pieces + Blocking::max_pieces);
      launch(stream, grid, reduce_pieces<Job, width>, job, tensors, pieces);
      launch(stream, {.x = blocking.lines, .threads = warp_size}, merge_pieces<Job>, job, pieces,
             blocking.chunks, coefficients);
      if constexpr (Applies<Job>) launch(stream, grid, apply_pieces<Job, width>, job, tensors, coefficients);
      return;
    }
  }
  launch(stream, grid, sweep_whole_lines<Job, width>, job, tensors);
}

}  // namespace sweeping

// All the operands have the same dimensions. The output is read only if the scalars ask for it.
template <class Job>
void sweep(const Call& call, const Job& job, const std::array<SweepOperand, Job::operands>& operands) {
  using namespace sweeping;
  Tensors<Job::operands> tensors{.blend = Blend(call.scalars)};
  NestOperands walked{};
  for (size_t i = 0; i < Job::operands; ++i) {
    const auto& [tensor, read] = operands[i];
    if (!tensor.present()) continue;
    walked[i] = &tensor;
    tensors.data[i] = tensor.template data<float>();
    tensors.aligned &= starts_a_quad(tensors.data[i]);
    tensors.to_reduce[i] = read == Read::to_reduce || read == Read::always;
    tensors.to_apply[i] = read == Read::to_apply || read == Read::always;
  }
  if constexpr (Applies<Job>) tensors.to_apply[Job::output] = tensors.blend.reads_output();

  // Many short blocks even out the processors' loads, but each piece of a sum has to be merged.
  const Stream& stream = stream_of(call);
  const int64_t blocks = int64_t{Reduces<Job> ? 4 : 16} * stream.gpu().processors;
  const Matrix matrix = as_matrix(walked, Job::lines);
  tensors.blocking = choose_blocking(walked, matrix, Job::lines, blocks);
  tensors.lines = decltype(tensors.lines)(matrix.lines);
  tensors.places = decltype(tensors.places)(matrix.places);
  (tensors.blocking.width == quad ? launch_phases<Job, quad> : launch_phases<Job, 1>)(stream, job, tensors);
}

}  // namespace anydnn::cuda
