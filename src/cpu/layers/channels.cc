#include "cpu/layers/channels.h"

#include <algorithm>
#include <limits>

#include "cpu/runtime/tasks.h"

namespace anydnn::cpu {
namespace {

// For what chunks share. A thread's scratch will not do: the caller's belongs to the tasks that it runs.
constexpr int64_t stack_bytes = 32 << 10;
constexpr int64_t unlimited = std::numeric_limits<int64_t>::max();

Totals take_totals(Arena& arena, int64_t count) {
  return {arena.take<double>(count), arena.take<double>(count), arena.take<double>(count)};
}

void copy_totals(int64_t count, const Totals& from, const Totals& to) {
  std::copy_n(from.counts, count, to.counts);
  std::copy_n(from.firsts, count, to.firsts);
  std::copy_n(from.seconds, count, to.seconds);
}

// One call.
template <class T>
struct Work {
  const TileEngine<T>& tiles;
  const ChannelOperands& operands;
  const Grouping& grouping;
  const ChannelJob<T>& job;
  Division division;
};

// One task's hold on one team at a time.
template <class T>
class Team {
 public:
  Team(const Work<T>& work, Arena scratch) : work_(work), division_(work.division), scratch_(scratch) {
    const int64_t capacity = division_.team * division_.fold + max_lanes;
    static_cast<Totals&>(state_) = take_totals(scratch_, capacity);
    for (T*& array : state_.coefficients) array = scratch_.take<T>(capacity);
    state_.orientation = division_.orientation;
  }

  Range select(int64_t index) { return channels_ = division_.team_at(index); }
  const Channels<T>& state() const { return state_; }

  void start() const { work_.job.start(channels_, state_); }
  void finish() const { work_.job.finish(channels_, state_); }

  void reduce(Range positions) const {
    const int64_t count = channels_.size();
    for (double* array : {state_.counts, state_.firsts, state_.seconds})
      std::fill_n(array, count * division_.fold, 0.0);
    repeat_coefficients();
    for_each_stretch(positions, [&](Range some, bool counts) {
      if (counts) walk(some, work_.operands.in_reduce, &ChannelJob<T>::reduce);
    });
    for (int64_t i = 1; i < division_.fold; ++i) work_.job.merge(count, state_.from(i * count), state_);
  }

  void apply(Range positions) const {
    repeat_coefficients();
    for_each_stretch(positions, [&](Range some, bool counts) {
      if (counts) return walk(some, work_.operands.in_apply, &ChannelJob<T>::apply);
      PerOperand<Use> outputs = work_.operands.in_apply;
      std::ranges::replace_if(
          outputs, [](Use use) { return use != Use::write && use != Use::update; }, Use::none);
      walk(some, outputs, nullptr);
    });
  }

 private:
  using Step = void (ChannelJob<T>::*)(const Tile<T>&, const Channels<T>&) const;

  void repeat_coefficients() const {
    for (int64_t i = 1; i < division_.fold; ++i) {
      for (T* array : state_.coefficients) std::copy_n(array, channels_.size(), array + i * channels_.size());
    }
  }

  // Calls visit(positions, whether they lie within their sample's length).
  void for_each_stretch(Range positions, const auto& visit) const {
    const Grouping& grouping = work_.grouping;
    if (grouping.lengths == nullptr) return visit(positions, true);
    const int64_t size = grouping.steps * grouping.step;
    for (int64_t first = positions.begin; first < positions.end; first = round_down(first, size) + size) {
      const int64_t sample =
          grouping.channels_per_sample > 0 ? channels_.begin / grouping.channels_per_sample : first / size;
      const int64_t length = grouping.lengths->data<int32_t>()[sample * grouping.lengths->strides()[0]];
      const int64_t start = round_down(first, size), end = std::min(positions.end, start + size);
      const int64_t edge = std::clamp(start + length * grouping.step, first, end);
      visit(Range{first, edge}, true);
      visit(Range{edge, end}, false);
    }
  }

  void walk(Range positions, const PerOperand<Use>& uses, Step step) const {
    const Loop &run = division_.positions[0], &channel = division_.channels[0];
    const bool along = division_.orientation == Orientation::along;
    Channels<T> state = state_;
    const auto visit = [&](const Tile<T>& tile) {
      step != nullptr ? (work_.job.*step)(tile, state) : work_.job.clear(tile);
    };
    const TileVisitor<T> visitor = std::cref(visit);

    for (int64_t first = 0; first < channels_.size() && !positions.empty(); first += division_.width) {
      static_cast<Totals&>(state) = state_.from(first);
      for (size_t i = 0; i < coefficient_count; ++i) state.coefficients[i] = state_.coefficients[i] + first;
      const Loop channels{std::min(division_.width, channels_.size() - first), channel.strides};
      const PerOperand<int64_t> origin = division_.channels.offsets(channels_.begin + first);

      for (int64_t position = positions.begin, count = 0; position < positions.end; position += count) {
        const int64_t left = std::min(positions.end - position, run.size - position % run.size);
        count = std::min(left, along ? tile_elements : max_tile_rows * division_.fold);
        Slab slab{division_.positions.offsets(position), {count, run.strides}, channels};
        for (size_t i = 0; i < origin.size(); ++i) slab.offsets[i] += origin[i];
        if (along) std::swap(slab.rows, slab.columns);
        if (const int64_t fold = std::min(division_.fold, count); fold > 1) {
          count = round_down(count, fold);
          slab.rows.size = count / fold;
          slab.columns.size *= fold;
          for (int64_t& stride : slab.rows.strides) stride *= fold;
        }
        slab.ahead = distance_ahead(slab, count == run.size);
        state.first_position = position;
        work_.tiles.present(work_.operands, uses, slab, scratch_, visitor);
      }
    }
  }

  int64_t distance_ahead(const Slab& slab, bool is_whole_run) const {
    if (division_.orientation == Orientation::across)
      return slab.rows.strides[0] * round_up(ceil_div(prefetch_elements, slab.columns.size), 4);
    return is_whole_run && division_.positions[1].size > 1 ? division_.positions[1].strides[0]
                                                           : prefetch_elements;
  }

  const Work<T>& work_;
  const Division& division_;
  Arena scratch_;
  Channels<T> state_{};
  Range channels_;
};

template <class T>
class Schedule {
 public:
  Schedule(Executor& executor, const Work<T>& work)
      : executor_(executor), work_(work), division_(work.division) {}

  void only_apply() const {
    for_each_piece([&](Team<T>& team, Range /*channels*/, int64_t chunk) {
      team.start();
      team.apply(division_.chunk(chunk));
    });
  }

  void whole_channels() const {
    for_each_piece([&](Team<T>& team, Range /*channels*/, int64_t chunk) {
      team.start();
      team.reduce(division_.chunk(chunk));
      team.finish();
      if (applies()) team.apply(division_.chunk(chunk));
    });
  }

  void in_chunks(Arena shared) const {
    const int64_t count = division_.channels.elements();
    const Totals totals = take_totals(shared, division_.chunks * count);
    std::array<T*, coefficient_count> coefficients{};
    for (T*& array : coefficients) array = shared.take<T>(count);

    for_each_piece([&](Team<T>& team, Range channels, int64_t chunk) {
      team.start();
      team.reduce(division_.chunk(chunk));
      copy_totals(channels.size(), team.state(), totals.from(chunk * count + channels.begin));
    });

    constexpr double merge_cycles = 6;
    for_each(division_.teams(), merge_cycles * static_cast<double>(division_.chunks * count),
             [&](Team<T>& team, int64_t index) {
               const Range channels = team.select(index);
               copy_totals(channels.size(), totals.from(channels.begin), team.state());
               for (int64_t chunk = 1; chunk < division_.chunks; ++chunk)
                 work_.job.merge(channels.size(), totals.from(chunk * count + channels.begin), team.state());
               team.start();
               team.finish();
               for (size_t i = 0; i < coefficient_count; ++i)
                 std::copy_n(team.state().coefficients[i], channels.size(), coefficients[i] + channels.begin);
             });

    if (!applies()) return;
    for_each_piece([&](Team<T>& team, Range channels, int64_t chunk) {
      for (size_t i = 0; i < coefficient_count; ++i)
        std::copy_n(coefficients[i] + channels.begin, channels.size(), team.state().coefficients[i]);
      // Backwards, to begin with what is still in the cache.
      team.apply(division_.chunk(division_.chunks - 1 - chunk));
    });
  }

 private:
  bool applies() const { return work_.operands.in_apply != PerOperand<Use>{}; }

  // Calls visit(team, index) for each index below `count`, in parallel.
  void for_each(int64_t count, double cycles, const auto& visit) const {
    parallel_ranges(executor_, count, cycles, [&](Range own, Arena scratch) {
      Team<T> team(work_, scratch);
      for (int64_t index = own.begin; index < own.end; ++index) visit(team, index);
      work_.tiles.finish();
    });
  }

  // Calls visit(team, its channels, chunk) for each chunk of each team.
  void for_each_piece(const auto& visit) const {
    const int64_t teams = division_.teams();
    const auto cycles = static_cast<double>(division_.elements()) * sizeof(T) / 8 +
                        30 * static_cast<double>(division_.channels.elements());
    for_each(teams * division_.chunks, cycles,
             [&](Team<T>& team, int64_t piece) { visit(team, team.select(piece % teams), piece / teams); });
  }

  Executor& executor_;
  const Work<T>& work_;
  const Division& division_;
};

}  // namespace

template <class T>
ChannelEngine<T>::ChannelEngine(const Machine& machine, const Tensor& usual, const Grouping& grouping,
                                int tensors, size_t budget)
    : tiles_(machine, (2 * tensors - 1) * static_cast<double>(usual.dims().elements()) *
                          static_cast<double>(size_of(usual.dtype()))) {
  const Division division({&usual}, grouping, static_cast<int64_t>(std::min<size_t>(budget, unlimited)));
  if (division.chunks > 1 && division.shared_bytes() > stack_bytes)
    workspace_bytes_ = static_cast<size_t>(division.shared_bytes());
}

template <class T>
void ChannelEngine<T>::run(const Call& call, const ChannelOperands& operands, const Grouping& grouping,
                           const ChannelJob<T>& job) const {
  const bool reduces = operands.in_reduce != PerOperand<Use>{};
  const int64_t memory = std::max(stack_bytes, static_cast<int64_t>(workspace_bytes_));
  Work<T> work{tiles_, operands, grouping, job, {operands.tensors, grouping, reduces ? memory : unlimited}};
  if (!operands.may_fold) work.division.fold = 1;
  const Schedule<T> schedule(*call.executor, work);
  if (!reduces) return schedule.only_apply();
  if (work.division.chunks == 1) return schedule.whole_channels();
  alignas(cache_line_bytes) std::byte stack[stack_bytes];
  schedule.in_chunks({workspace_bytes_ > 0 ? call.workspace : stack, memory});
}

template class ChannelEngine<float>;
template class ChannelEngine<double>;

}  // namespace anydnn::cpu
