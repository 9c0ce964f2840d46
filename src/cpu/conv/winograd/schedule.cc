// A few schedules are sized to the caches, priced, and the cheapest taken. Speed is flat near the best block
// sizes, so what matters is the tile, and which factors are staged.

#include "cpu/conv/winograd/schedule.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/conv/job.h"
#include "cpu/runtime/tasks.h"

namespace anydnn::cpu::winograd {
namespace {

// Measured cycles for one vector at one point, the guard's share included.
constexpr double input_cycles = 5, output_cycles = 3.5, filter_cycles = 3, filter_gradient_cycles = 3;
// What it adds to hand that vector from one core to another, and to take it from an image without rows.
constexpr double sharing_cycles = 9, copying_cycles = 2.5;
// To pack one vector of plain weights; to address and judge one pixel of a patch; to start a round of tasks.
constexpr double packing_cycles = 5, patch_cycles = 10, round_cycles = 8000;

// The rest of a thread's scratch is for tables and the strips of Patches.
constexpr int64_t most_scratch = max_scratch_bytes - (256 << 10);
constexpr double impossible = std::numeric_limits<double>::infinity();

template <class T>
class Model {
 public:
  Model(const Job& job, const Machine& machine)
      : job_(job),
        machine_(machine),
        gemm_(gemm_for<T>(machine.simd)),
        in_(job.tiling.channels()),
        out_(job.geometry.out_channels),
        tiles_(job.tiling.count),
        point_bytes_(job.tiling.points() * static_cast<int64_t>(sizeof(T))),
        in_vectors_(real(ceil_div(in_, gemm_.lanes) * job.tiling.points())),
        out_vectors_(real(ceil_div(out_, gemm_.lanes) * job.tiling.points())) {}

  Schedule best(const std::optional<Schedule>& like) const {
    if (like) {
      Schedule s = sized(like->out_channels, like->stages_filter, like->staged_blocks > 0);
      s.cycles = cycles(s);
      if (s.cycles < impossible) return s;
    }
    const int64_t narrowest = std::max(line, gemm_.panel_width);
    Schedule best = sized(narrowest, false, false);  // this one always fits
    best.cycles = impossible;
    for (int64_t width = narrowest; width <= widest; width *= 2) {
      for (const bool stages_filter : {true, false}) {
        for (const bool stages_input : {true, false}) {
          Schedule s = sized(width, stages_filter, stages_input);
          s.cycles = cycles(s);
          if (s.cycles < best.cycles) best = s;
        }
      }
      if (width >= out_) break;
    }
    return best;
  }

  FilterSchedule best_for_filter() const {
    FilterSchedule staged = sized_for_filter(true), fused = sized_for_filter(false);
    staged.cycles = cycles(staged);
    fused.cycles = cycles(fused);
    if (const FilterSchedule pair = paired(staged); pair.cycles < staged.cycles) staged = pair;
    const FilterSizes<T> sizes(job_, fused);
    const bool fits = sizes.scratch_bytes <= most_scratch && sizes.workspace_bytes <= job_.workspace_budget;
    const bool must = FilterSizes<T>(job_, staged).workspace_bytes > job_.workspace_budget;
    return fits && (must || fused.cycles < staged.cycles) ? fused : staged;
  }

 private:
  static constexpr int64_t line = cache_line_bytes / sizeof(T), widest = 8 * line;
  // The transform back amplifies rounding errors, so running sums are shorter than in the direct method.
  static constexpr int64_t longest_sum = 128;

  double copying() const { return job_.in_place ? 0 : copying_cycles; }
  bool is_cached(int64_t bytes) const { return bytes <= machine_.l3_bytes / 2; }

  Schedule sized(int64_t width, bool stages_filter, bool stages_input) const {
    const int64_t scratch = machine_.working_bytes();
    Schedule s{.out_channels = even_block(out_, width, gemm_.panel_width), .stages_filter = stages_filter};
    const int64_t fused_room = scratch / 2;
    s.in_channels = even_block(
        in_,
        stages_filter ? longest_sum : std::min(longest_sum, fused_room / (point_bytes_ * s.out_channels)),
        line);
    // Products that spill from L2 cost less than another pass over a filter that is in memory, or is remade.
    const bool is_costly = stages_input && (!stages_filter || !is_cached(point_bytes_ * in_ * out_));
    const int64_t filter_bytes = stages_filter ? 0 : point_bytes_ * s.in_channels * s.out_channels;
    const int64_t room = (is_costly       ? most_scratch
                          : stages_filter ? std::min(machine_.l2_bytes, scratch)
                                          : scratch) -
                         filter_bytes;
    const int64_t tile_bytes = point_bytes_ * round_up(in_, s.in_channels),
                  product_bytes = point_bytes_ * s.out_channels;

    // A fused filter is transformed once per block of tiles, so those are as large as they can be.
    int64_t most_tiles = (!stages_filter ? 24 : is_costly ? 14 : 6) * tile_rows;
    if (stages_input) {
      const int64_t budget = std::min(most_workspace, job_.workspace_budget) / 8 * 7;
      s.tiles =
          even_block(tiles_, std::min({most_tiles, room / product_bytes, budget / tile_bytes}), tile_rows);
      const int64_t staged_bytes =
          std::min(budget, std::max(machine_.l3_bytes / 8, point_bytes_ * in_ * out_ / 4));
      s.staged_blocks = even_block(ceil_div(tiles_, s.tiles), staged_bytes / (s.tiles * tile_bytes));
    } else {
      const int64_t fewest_kept = (stages_filter ? 1 : 6) * tile_rows;
      s.keeps_input = in_ <= s.in_channels || (out_ > s.out_channels &&
                                               std::min(fewest_kept, tiles_) * (tile_bytes + product_bytes) <=
                                                   most_scratch - filter_bytes);
      const int64_t own_bytes = product_bytes + (s.keeps_input ? tile_bytes : point_bytes_ * s.in_channels);
      const int64_t enough =
          std::min((stages_filter ? 4 : 12) * tile_rows, (most_scratch - filter_bytes) / own_bytes);
      s.tiles = even_block(tiles_, std::min(most_tiles, std::max(enough, room / own_bytes)), tile_rows);
    }
    s.tiles = std::min(s.tiles, tiles_);
    while (s.tiles > tile_rows && Sizes<T>(job_, s).scratch_bytes > most_scratch)
      s.tiles = round_up(s.tiles, tile_rows) - tile_rows;
    return s;
  }

  double cycles(const Schedule& s) const {
    const Sizes<T> sizes(job_, s);
    if (sizes.workspace_bytes > std::min(most_workspace, job_.workspace_budget) ||
        sizes.scratch_bytes > most_scratch)
      return impossible;
    const bool stages_input = s.staged_blocks > 0;
    const int64_t blocks = ceil_div(tiles_, s.tiles), filter_bytes = point_bytes_ * in_ * out_;
    const double out_blocks = real(ceil_div(out_, s.out_channels));
    const double rounds = stages_input ? real(ceil_div(blocks, s.staged_blocks)) : 1;

    const double input = real(tiles_) *
                         (in_vectors_ * (input_cycles + copying() + (stages_input ? sharing_cycles : 0)) +
                          real(job_.tiling.terms * job_.tiling.points()) * patch_cycles) *
                         (stages_input || s.keeps_input ? 1 : out_blocks);
    const double output = real(tiles_) * (out_vectors_ * (output_cycles + copying()) +
                                          out_blocks * real(job_.tiling.outputs()) * 3);
    const double packing =
        job_.prepared ? 0 : packing_cycles * real(job_.tiling.taps()) / real(job_.tiling.points());
    const double transforms = !s.stages_filter ? real(blocks) : job_.prepared ? 0 : 1;
    double filter = transforms * real(in_) * out_vectors_ * (filter_cycles + packing);

    // Prepared weights are taken to come from memory, as they do in a whole model.
    double reads = stages_input ? out_blocks * real(tiles_) * real(point_bytes_ * in_) : 0, misses = 0;
    if (s.stages_filter) {
      reads += real(blocks) * real(filter_bytes);
      misses = real(filter_bytes) * (!is_cached(filter_bytes)
                                         ? (stages_input ? (rounds + real(blocks)) / 2 : real(blocks))
                                     : job_.prepared ? 1
                                                     : 0);
      if (!job_.prepared)
        filter += machine_.streaming_cycles(real(filter_bytes)) + real(in_) * out_vectors_ * sharing_cycles;
    } else if (job_.prepared) {
      filter += real(out_ * job_.geometry.depth() * static_cast<int64_t>(sizeof(T))) /
                Machine::memory_bytes_per_cycle;
    }
    const double launches = (stages_input ? 2 * rounds : 1) + (s.stages_filter && !job_.prepared ? 1 : 0);
    return overlapped(product_cycles(real(tiles_), s.tiles, out_, real(in_), s.in_channels), reads, misses) +
           input + output + filter + launches * round_cycles;
  }

  FilterSchedule sized_for_filter(bool stages) const {
    constexpr int64_t shortest_sum = 8, enough_tasks = 16;
    FilterSchedule s;
    s.in_channels = even_block(in_, std::max(2 * line, gemm_.panel_width), gemm_.panel_width);
    s.out_channels = even_block(out_, 32, gemm_.lanes);
    const int64_t tile_bytes = point_bytes_ * (round_up(in_, s.in_channels) + round_up(out_, s.out_channels));
    const int64_t gradient_bytes = out_ * job_.geometry.depth() * static_cast<int64_t>(sizeof(T));
    const int64_t budget = std::min(most_workspace, job_.workspace_budget - gradient_bytes) / 8 * 7;

    if (!stages) {
      const int64_t room = most_scratch / 32 * 31 - point_bytes_ * s.in_channels * s.out_channels;
      const int64_t most_tiles = std::clamp(room / tile_bytes, shortest_sum, longest_sum);
      const int64_t wanted =
          tiles_ > std::min(most_tiles, 4 * shortest_sum) ? round_up(ceil_div(tiles_, most_tiles), 2) : 1;
      s.partials = std::clamp<int64_t>(budget / gradient_bytes, 1, std::min(wanted, 2 * enough_tasks));
      s.tiles = even_block(ceil_div(tiles_, s.partials), most_tiles);
      return s;
    }
    // With two blocks or more, a core mostly multiplies tiles that it transformed itself. But long sums
    // matter more than that, and than the caches, since each ends in a transform back.
    const int64_t staged_bytes = std::min(budget, machine_.l3_bytes / 3);
    const int64_t paired = (staged_bytes / 2 - gradient_bytes) / tile_bytes;
    s.tiles = even_block(tiles_, std::clamp(paired >= longest_sum / 2 ? paired : budget / tile_bytes,
                                            shortest_sum, longest_sum));
    s.staged_blocks =
        even_block(ceil_div(tiles_, s.tiles), staged_bytes / (s.tiles * tile_bytes + gradient_bytes));
    s.partials = std::min(s.staged_blocks, std::max<int64_t>(2, ceil_div(enough_tasks, channel_blocks(s))));
    return s;
  }

  // Two partial gradients with a block of tiles each, even if those are short or overflow the cache.
  FilterSchedule paired(FilterSchedule s) const {
    if (s.partials > 1 || tiles_ < longest_sum / 2) return s;
    const int64_t tile_bytes = point_bytes_ * (round_up(in_, s.in_channels) + round_up(out_, s.out_channels));
    s.tiles = even_block(ceil_div(tiles_, 2),
                         std::clamp(machine_.l3_bytes / 4 / tile_bytes, longest_sum / 4, longest_sum));
    s.staged_blocks = s.partials = 2;
    s.cycles = FilterSizes<T>(job_, s).workspace_bytes <= std::min(most_workspace, job_.workspace_budget)
                   ? cycles(s)
                   : impossible;
    return s;
  }

  int64_t channel_blocks(const FilterSchedule& s) const {
    return ceil_div(in_, s.in_channels) * ceil_div(out_, s.out_channels);
  }

  double cycles(const FilterSchedule& s) const {
    const FilterSizes<T> sizes(job_, s);
    const bool stages = s.staged_blocks > 0;
    const double rounds = real(ceil_div(tiles_, std::max(s.staged_blocks, s.partials) * s.tiles));
    const double transformed = real(tiles_) * (in_vectors_ + out_vectors_);
    const double reads =
        real(tiles_) * real(point_bytes_) * real(channel_blocks(s)) * real(s.in_channels + s.out_channels);
    const double misses = is_cached(s.staged_blocks * sizes.tile_block * static_cast<int64_t>(sizeof(T)))
                              ? 0
                              : transformed * real(gemm_.lanes) * sizeof(T);
    const double gradient_bytes = real(sizes.gradients * sizes.gradient) * sizeof(T);
    const double work =
        overlapped(product_cycles(real(out_), s.out_channels, in_, real(tiles_), s.tiles), reads, misses) +
        transformed * (input_cycles + copying() +
                       (!stages          ? 0
                        : s.partials > 1 ? sharing_cycles / 3
                                         : sharing_cycles)) +
        (s.partials > 1 ? gradient_bytes / cache_line_bytes * sharing_cycles : 0) +
        real(tiles_ * job_.tiling.points() * (job_.tiling.terms + 1)) * patch_cycles +
        rounds * real(s.partials * out_) * in_vectors_ * filter_gradient_cycles +
        machine_.streaming_cycles(gradient_bytes) + (stages ? 2 * rounds + 1 : 2) * round_cycles;
    return work * with_idle_cores(s.partials * (stages ? channel_blocks(s) : 1), work);
  }

  // A short piece needs no product at its last point, which is saved if blocks of channels keep pieces apart.
  double needed_share(const AxisTiling& along) const {
    const bool is_short =
        along.pieces * along.method.taps > along.axis.taps && job_.tiling.term_pitch >= longest_sum / 2;
    return is_short ? 1 - 1 / real(along.pieces * along.method.side()) : 1;
  }

  // For all points, of products that are cut into blocks of `block_rows` and `block_depth`.
  double product_cycles(double rows, int64_t block_rows, int64_t columns, double depth,
                        int64_t block_depth) const {
    constexpr double busy_rows = 4.5, steps_to_start = 7, cycles_per_product = 80;
    const double products = real(job_.tiling.points()) * std::ceil(rows / real(block_rows)) *
                            std::ceil(depth / real(block_depth)) * real(ceil_div(columns, widest));
    const double narrow = std::min(real(columns), depth) <= real(gemm_.lanes) ? 1.4 : 1;
    return products * cycles_per_product +
           narrow * gemm_.cycles(job_.tiling.points(), columns, 1) * needed_share(job_.tiling.height) *
               needed_share(job_.tiling.width) * rows * depth * std::max(1.0, busy_rows / real(block_rows)) *
               (1.02 + steps_to_start / std::min(depth, real(block_depth)));
  }

  // Prefetching hides most of the reads from the shared cache, and of those that miss it, behind the
  // arithmetic.
  static double overlapped(double arithmetic, double read_bytes, double missed_bytes) {
    const double traffic =
        read_bytes / Machine::l3_bytes_per_cycle + missed_bytes / Machine::memory_bytes_per_cycle;
    return std::max(arithmetic, traffic) + 0.12 * std::min(arithmetic, traffic);
  }

  const Job& job_;
  const Machine& machine_;
  Gemm<T> gemm_;
  int64_t in_, out_, tiles_;
  int64_t point_bytes_;              // of one channel of one tile, at all points
  double in_vectors_, out_vectors_;  // of all channels of one tile, at all points
};

}  // namespace

template <class T>
Schedule schedule(const Job& job, const Machine& machine, const std::optional<Schedule>& like) {
  return Model<T>(job, machine).best(like);
}

template <class T>
FilterSchedule filter_schedule(const Job& job, const Machine& machine) {
  return Model<T>(job, machine).best_for_filter();
}

template Schedule schedule<float>(const Job&, const Machine&, const std::optional<Schedule>&);
template Schedule schedule<double>(const Job&, const Machine&, const std::optional<Schedule>&);
template FilterSchedule filter_schedule<float>(const Job&, const Machine&);
template FilterSchedule filter_schedule<double>(const Job&, const Machine&);

}  // namespace anydnn::cpu::winograd
