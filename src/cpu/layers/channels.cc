#include "cpu/layers/channels.h"

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <limits>

#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

// For totals of chunks. A thread's scratch will not do: the caller's belongs to the tasks that it runs.
constexpr int64_t stack_bytes = 32 << 10;
constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

// How the elements are divided among tasks: channels into groups, and positions into chunks.
struct Division {
  Nest channels, positions;
  Orientation orientation = Orientation::across;
  int64_t width = 1;  // of a group, at most
  int64_t chunks = 1;

  // `memory` is for the totals of chunks.
  Division(const NestOperands& tensors, ReduceOver over, int64_t memory) {
    if (over == ReduceOver::axis_1) {
      channels = Nest::in_memory_order(tensors, 1);
      positions.enclose(loop_over(tensors, 1));
    } else {
      channels.enclose(loop_over(tensors, 1));
      positions = Nest::in_memory_order(tensors, 1);
    }
    if (channels.elements() == 0) return;
    if (reads_best_along()) orientation = Orientation::along;
    divide(memory);
  }

  int64_t elements() const { return channels.elements() * positions.elements(); }
  int64_t groups() const { return channels.elements() == 0 ? 0 : lines() * groups_per_line(); }
  Range chunk(int64_t index) const { return Range{0, positions.elements()}.part(index, chunks); }

  // A group stays within one run of the channels' innermost loop.
  Range group(int64_t index) const {
    const int64_t length = channels[0].size, line = index / groups_per_line() * length;
    return Range{line, line + length}.piece(line + index % groups_per_line() * width, width);
  }

  int64_t shared_bytes() const {
    return Arena::bytes_for<Total>(chunks * channels.elements()) +
           Arena::bytes_for<Coefficients<double>>(channels.elements());
  }

 private:
  int64_t lines() const { return channels.elements() / channels[0].size; }
  int64_t groups_per_line() const { return ceil_div(channels[0].size, width); }

  // A short channel is not worth its own sums across lanes; transposing costs less.
  bool reads_best_along() const {
    constexpr int64_t fewest_positions = 128;
    if (channels.elements() == 1) return true;
    return std::abs(positions[0].strides[0]) < std::abs(channels[0].strides[0]) &&
           positions[0].size >= max_lanes && positions.elements() >= fewest_positions;
  }

  void divide(int64_t memory) {
    constexpr int64_t task_elements = 16 << 10, chunk_positions = 256, narrowest = 64;
    constexpr int64_t most_tasks = 64, enough_tasks = 16;
    const int64_t tasks = std::clamp<int64_t>(elements() / task_elements, 1, most_tasks);
    const bool across = orientation == Orientation::across;
    if (across) width = even_block(channels[0].size, max_columns, max_lanes);
    if (groups() >= enough_tasks) return;

    // A power of two shares out evenly among the usual numbers of threads.
    const int64_t wanted = std::min(tasks / groups(), positions.elements() / chunk_positions);
    chunks = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(wanted, 1))));
    while (chunks > 1 && shared_bytes() > memory) chunks /= 2;
    // Narrow groups come last, because pieces of rows prefetch badly.
    while (across && 2 * groups() * chunks < std::min(tasks, enough_tasks) && width >= 2 * narrowest) {
      width = round_up(width / 2, max_lanes);
    }
  }
};

template <class T>
Total merged(const ChannelJob<T>& job, const Total& a, const Total& b) {
  return a.count == 0 ? b : b.count == 0 ? a : job.merge(a, b);
}

// One task's hold on one group of channels at a time.
template <class T>
class Group {
 public:
  Group(const Division& division, const ChannelOperands& operands, const ChannelJob<T>& job, Arena scratch)
      : division_(division),
        operands_(operands),
        job_(job),
        columns_(*scratch.take<Columns<T>>(1)),
        scratch_(scratch) {
    columns_.orientation = division.orientation;
  }

  Range select(int64_t index) {
    const int64_t old_width = channels_.size();
    channels_ = division_.group(index);
    if (channels_.size() != old_width) lay_out();
    origins_ = origins_of<T>(operands_.tensors);
    if (division_.elements() == 0) return channels_;
    const PerOperand<int64_t> offsets = division_.channels.offsets(channels_.begin);
    for (size_t i = 0; i < offsets.size(); ++i) origins_[i] += offsets[i];
    return channels_;
  }

  void set(int64_t channel, const Coefficients<T>& values) {
    for (int64_t column = channel - channels_.begin; column < used_columns_; column += channels_.size()) {
      for (size_t i = 0; i < values.size(); ++i) columns_.coefficients[i][column] = values[i];
    }
  }

  void start() {
    for (int64_t channel = channels_.begin; channel < channels_.end; ++channel)
      set(channel, job_.start(channel));
  }

  void reduce(Range positions) {
    for (int64_t column = 0; column < used_columns_; ++column) columns_.set_total(column, {});
    walk(positions, operands_.in_reduce, [&](const Tile<T>& tile) { job_.reduce(tile, columns_); });
  }

  Total total(int64_t channel) const {
    Total sum{};
    for (int64_t column = channel - channels_.begin; column < used_columns_; column += channels_.size()) {
      sum = merged(job_, sum, columns_.total(column));
    }
    return sum;
  }

  void apply(Range positions) {
    walk(positions, operands_.in_apply, [&](const Tile<T>& tile) { job_.apply(tile, columns_); });
  }

 private:
  // Where the group's channels and the positions merge into one long loop, a row takes several positions.
  void lay_out() {
    constexpr int64_t shortest_row = 64;
    const int64_t width = channels_.size();
    nest_ = {};
    nest_.enclose({width, division_.channels[0].strides});
    for (int level = 0; level < division_.positions.depth(); ++level)
      nest_.enclose(division_.positions[level]);
    if (division_.orientation == Orientation::along) return;
    row_length_ = round_up(shortest_row, width);
    used_columns_ = std::clamp(nest_[0].size, width, row_length_);
  }

  void walk(Range positions, const PerOperand<Use>& uses, const auto& visit) const {
    const Range steps{positions.begin * channels_.size(), positions.end * channels_.size()};
    for_each_tile<T>({nest_, origins_, uses, row_length_}, steps, scratch_, std::cref(visit));
  }

  const Division& division_;
  const ChannelOperands& operands_;
  const ChannelJob<T>& job_;
  Columns<T>& columns_;
  Arena scratch_;
  Range channels_;
  Nest nest_;
  PerOperand<T*> origins_{};
  int64_t row_length_ = 0, used_columns_ = 1;
};

template <class T>
class Schedule {
 public:
  Schedule(Executor& executor, const Division& division, const ChannelOperands& operands,
           const ChannelJob<T>& job)
      : executor_(executor), division_(division), operands_(operands), job_(job) {}

  void only_apply() const {
    for_each_piece([&](Group<T>& group, Range /*channels*/, int64_t chunk) {
      group.start();
      group.apply(division_.chunk(chunk));
    });
  }

  void whole_channels() const {
    for_each_piece([&](Group<T>& group, Range channels, int64_t chunk) {
      group.start();
      group.reduce(division_.chunk(chunk));
      for (int64_t c = channels.begin; c < channels.end; ++c) group.set(c, finished(c, group.total(c)));
      if (applies()) group.apply(division_.chunk(chunk));
    });
  }

  void in_chunks(Arena shared) const {
    const int64_t count = division_.channels.elements();
    Total* totals = shared.take<Total>(division_.chunks * count);
    Coefficients<T>* coefficients = shared.take<Coefficients<T>>(count);

    for_each_piece([&](Group<T>& group, Range channels, int64_t chunk) {
      group.start();
      group.reduce(division_.chunk(chunk));
      for (int64_t c = channels.begin; c < channels.end; ++c) totals[chunk * count + c] = group.total(c);
    });

    constexpr int64_t merge_cycles = 10;
    const int64_t tasks = task_count(executor_, static_cast<double>(merge_cycles * division_.chunks * count));
    parallel_for(executor_, tasks, [&](int64_t task, Arena /*scratch*/) {
      const Range own = Range{0, count}.part(task, tasks);
      for (int64_t chunk = 1; chunk < division_.chunks; ++chunk) {
        for (int64_t c = own.begin; c < own.end; ++c)
          totals[c] = merged(job_, totals[c], totals[chunk * count + c]);
      }
      for (int64_t c = own.begin; c < own.end; ++c) coefficients[c] = finished(c, totals[c]);
    });

    if (!applies()) return;
    for_each_piece([&](Group<T>& group, Range channels, int64_t chunk) {
      for (int64_t c = channels.begin; c < channels.end; ++c) group.set(c, coefficients[c]);
      // Backwards, to begin with what is still in the cache.
      group.apply(division_.chunk(division_.chunks - 1 - chunk));
    });
  }

 private:
  bool applies() const { return operands_.in_apply != PerOperand<Use>{}; }

  Coefficients<T> finished(int64_t channel, const Total& total) const {
    Coefficients<T> coefficients = job_.start(channel);
    job_.finish(channel, total, coefficients);
    return coefficients;
  }

  // Calls visit(group, its channels, chunk) for each chunk of each group, in parallel.
  void for_each_piece(const auto& visit) const {
    const int64_t groups = division_.groups(), pieces = groups * division_.chunks;
    const double cycles = static_cast<double>(division_.elements()) * sizeof(T) / 4;
    const int64_t tasks = std::min(pieces, task_count(executor_, cycles));
    parallel_for(executor_, tasks, [&](int64_t task, Arena scratch) {
      Group<T> group(division_, operands_, job_, scratch);
      const Range own = Range{0, pieces}.part(task, tasks);
      for (int64_t piece = own.begin; piece < own.end; ++piece) {
        visit(group, group.select(piece % groups), piece / groups);
      }
    });
  }

  Executor& executor_;
  const Division& division_;
  const ChannelOperands& operands_;
  const ChannelJob<T>& job_;
};

}  // namespace

ChannelEngine::ChannelEngine(const Request& request, ReduceOver over) : over_(over) {
  if (request.problem.pass == Pass::inference) return;
  const Operand first = operands(request.problem).front();
  const Tensor usual(nullptr, first.dtype, first.dims, dense_strides(first.dims, first.layout));
  const auto budget = static_cast<int64_t>(std::min<size_t>(workspace_budget(request), unlimited));
  const Division division({&usual}, over, budget);
  if (division.chunks > 1 && division.shared_bytes() > stack_bytes) {
    workspace_bytes_ = static_cast<size_t>(division.shared_bytes());
  }
}

template <class T>
void ChannelEngine::run(const Call& call, const ChannelOperands& operands, const ChannelJob<T>& job) const {
  const bool reduces = operands.in_reduce != PerOperand<Use>{};
  const int64_t memory = std::max(stack_bytes, static_cast<int64_t>(workspace_bytes_));
  const Division division(operands.tensors, over_, reduces ? memory : unlimited);
  const Schedule<T> schedule(*call.executor, division, operands, job);
  if (!reduces) return schedule.only_apply();
  if (division.chunks == 1) return schedule.whole_channels();
  alignas(cache_line_bytes) std::byte stack[stack_bytes];
  schedule.in_chunks({workspace_bytes_ > 0 ? call.workspace : stack, memory});
}

template void ChannelEngine::run(const Call&, const ChannelOperands&, const ChannelJob<float>&) const;
template void ChannelEngine::run(const Call&, const ChannelOperands&, const ChannelJob<double>&) const;

}  // namespace anydnn::cpu
