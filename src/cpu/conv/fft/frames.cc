#include "cpu/conv/fft/frames.h"

#include <algorithm>
#include <bit>

namespace anydnn::cpu::fft {
namespace {

// The points of a task's three frames should about fit L2.
constexpr int64_t most_frame_bytes = 256 << 10;

int64_t span_of(const Axis& axis) { return (axis.taps - 1) * axis.dilation; }

// What `count` outputs take along the axis. If they are all, the zeros before one row can also end the row
// before.
int64_t pitch_of(const Axis& axis, int64_t count, bool may_wrap) {
  const int64_t window = count + span_of(axis);
  if (!may_wrap || count < axis.output) return window;
  const int64_t before = std::clamp<int64_t>(axis.padding, 0, window),
                end = std::clamp<int64_t>(axis.padding + axis.input, 0, window);
  return std::max({window - before, end, count, span_of(axis) + 1});
}

// `piece` is the geometry with the taps of one piece.
std::optional<Frames> frames_of_size(const Geometry& whole, const Geometry& piece, int64_t size) {
  Point counts = output_sizes(piece);
  const auto pitch = [&](size_t a) {
    return pitch_of(piece.axes[a], counts[a], a < 2 || piece.taps() == whole.taps());
  };
  const auto volume = [&] { return real(pitch(0)) * real(pitch(1)) * real(pitch(2)); };
  // The axis that is longest for its filter gives way, by as much as is needed if that leaves it the longest.
  while (volume() > real(size)) {
    const auto length = [&](size_t a) {
      return counts[a] == 1 ? 0 : real(counts[a]) / real(span_of(piece.axes[a]) + 1);
    };
    const size_t a = std::max({size_t{2}, size_t{1}, size_t{0}},
                              [&](size_t i, size_t j) { return length(i) < length(j); });
    if (counts[a] == 1) return {};
    const auto fitting =
        static_cast<int64_t>(real(size) * real(pitch(a)) / volume()) - span_of(piece.axes[a]);
    counts[a] = even_block(piece.axes[a].output, std::clamp(fitting, counts[a] / 2, counts[a] - 1));
  }
  std::array<Reach, 3> reaches{};
  for (size_t a = 0; a < 3; ++a)
    reaches[a] = {piece.axes[a].output, 1, -piece.axes[a].padding, span_of(piece.axes[a])};
  return Frames{whole,
                size,
                piece.axes[2].taps,
                {pitch(1) * pitch(2), pitch(2), 1},
                {whole.batch, reaches, Boxes::Sizes{1, counts[0], counts[1], counts[2]}},
                0};
}

}  // namespace

std::optional<Frames> Frames::of(const ConvJob& job, int64_t lanes, int64_t vector_bytes) {
  constexpr int64_t least_points = 64, most_pieces = 64;
  const int64_t most = std::min(max_points, most_frame_bytes / 2 / vector_bytes);
  const Geometry geometry = PhaseMap(job, 0).geometry;
  Geometry piece = geometry;
  Axis& width = piece.axes[2];
  const double other_spans = real(span_of(piece.axes[0]) + 1) * real(span_of(piece.axes[1]) + 1);
  const auto widest = static_cast<int64_t>(real(most) / 2 / other_spans);
  if (widest == 0) return {};
  width.taps = even_block(width.taps, (widest - 1) / width.dilation + 1);
  if (geometry.axes[2].taps > most_pieces * width.taps) return {};

  std::optional<Frames> best;
  for (int64_t size = least_points; size <= most; size *= 2) {
    std::optional<Frames> frames = frames_of_size(geometry, piece, size);
    if (!frames) continue;
    // About one vector of results in 80 has a lane that is small by chance.
    constexpr double cycles_per_step = 2.1, cycles_per_point = 30, cycles_per_pair = 1500,
                     cycles_per_product = 1.5 / 80;
    const bool keeps_filter = job.direction == Direction::backward_filter ||
                              (frames->pieces() == 1 && (job.groups > 1 || !job.is_backward()));
    const double transform = real(size * (std::bit_width(static_cast<uint64_t>(size)) - 1)) * cycles_per_step;
    const double pairs = real(frames->pairs()) * (transform * (keeps_filter ? 2 : 3) +
                                                  real(size) * cycles_per_point + cycles_per_pair) +
                         transform;
    frames->cycles =
        real(ceil_div(lane_count(job), lanes)) *
        (real(frames->pieces()) * pairs +
         real(geometry.pixels()) * (real(geometry.taps()) * cycles_per_product + (job.has_rows() ? 10 : 14)));
    if (!best || frames->cycles < best->cycles) best = frames;
  }
  return best;
}

std::span<const int32_t> Frames::places_of(const Box& box, bool are_taps, int32_t* room) const {
  const auto step = [&](size_t a) { return pitches[a] * (are_taps ? geometry.axes[a].dilation : 1); };
  int32_t* next = room;
  box.for_each_row([&](int64_t, const Point& first) {
    const int64_t start =
        (first[0] - box.ranges[0].begin) * step(0) + (first[1] - box.ranges[1].begin) * step(1);
    for (int64_t j = 0, across = step(2); j < box.ranges[2].size(); ++j)
      *next++ = static_cast<int32_t>(start + j * across);
  });
  return {room, next};
}

std::optional<Offer> refusal(const ConvJob& job) {
  constexpr int64_t least_taps = 16;
  const Geometry& forward = job.forward;
  if (job.math == Math::strict) return decline("strict math allows no transforms");
  if (forward.taps() < least_taps)
    return decline("needs at least {} taps, got {}", least_taps, forward.taps());
  if (forward.in_channels > 1 || (job.groups > 1 && forward.out_channels > 1))
    return decline("needs a depthwise filter, or one input channel");
  if (std::ranges::any_of(forward.axes, [](const Axis& axis) { return axis.stride > 1; }))
    return decline("needs stride 1");
  if (job.is_empty()) return decline("needs an input that is not empty");
  return {};
}

}  // namespace anydnn::cpu::fft
