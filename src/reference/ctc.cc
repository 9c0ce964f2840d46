// CTC on the probabilities themselves, in long double and rescaled at each frame.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "reference/reference.h"

namespace anydnn::reference {
namespace {

using Table = std::vector<std::vector<long double>>;  // frames by states, or by classes

Table probabilities_of(const Ctc& ctc, const Values& x, int64_t n, int64_t frames) {
  Table table;
  for (int64_t t = 0; t < frames; ++t) {
    const auto first = x.data.begin() + (t * ctc.x[1] + n) * ctc.x[2];
    auto& frame = table.emplace_back(first, first + ctc.x[2]);
    const long double largest = std::ranges::max(frame);
    for (long double& value : frame) value = ctc.probabilities ? value : std::exp(value - largest);
    const long double sum = std::accumulate(frame.begin(), frame.end(), 0.0L);
    for (long double& value : frame) value /= sum;
  }
  return table;
}

// The probability of the ways into each state at each frame, without that frame's own.
// Also the logarithm of all that the last frame's have been divided by.
std::pair<Table, long double> ways_into(const Table& probabilities, const std::vector<size_t>& states) {
  long double log_scale = 0;
  Table ways(probabilities.size(), std::vector<long double>(states.size()));
  for (size_t t = 0; t < ways.size(); ++t) {
    for (size_t s = 0; s < states.size(); ++s) {
      if (t == 0) ways[t][s] = s < 2 ? 1 : 0;
      for (size_t back = 0; t > 0 && back <= std::min<size_t>(s, 2); ++back) {
        if (back < 2 || states[s] != states[s - 2])
          ways[t][s] += ways[t - 1][s - back] * probabilities[t - 1][states[s - back]];
      }
    }
    const long double largest = std::ranges::max(ways[t]);
    if (!(largest > 0)) continue;
    for (long double& way : ways[t]) way /= largest;
    log_scale += std::log(largest);
  }
  return {ways, log_scale};
}

}  // namespace

void evaluate(const Ctc& ctc, Pass pass, Evaluation& evaluation) {
  auto [x, labels, label_lengths, lengths, loss] = evaluation.first<5>();
  for (int64_t n = 0; n < ctc.x[1]; ++n) {
    std::vector states{static_cast<size_t>(ctc.blank)};
    size_t fewest_frames = 0;
    for (int64_t i = 0; i < static_cast<int64_t>(label_lengths[n]); ++i) {
      states.insert(states.end(), {static_cast<size_t>(labels[n * ctc.labels + i]), states.front()});
      fewest_frames += i > 0 && labels[n * ctc.labels + i] == labels[n * ctc.labels + i - 1] ? 2U : 1U;
    }
    const Table p = probabilities_of(ctc, x, n, static_cast<int64_t>(lengths[n]));
    const auto into = ways_into(p, states),
               out_of = ways_into({p.rbegin(), p.rend()}, {states.rbegin(), states.rend()});
    const auto through = [&](size_t t, size_t s) {
      return into.first[t][s] * p[t][states[s]] * out_of.first[p.size() - 1 - t][states.size() - 1 - s];
    };

    const auto total_at = [&](size_t t) {
      long double sum = 0;
      for (size_t s = 0; s < states.size(); ++s) sum += through(t, s);
      return sum;
    };

    const long double total = p.empty() ? 1 : total_at(0);
    const bool is_possible = p.size() >= fewest_frames && total != 0;
    if (loss.present())
      loss[n] = is_possible         ? static_cast<double>(-std::log(total) - out_of.second)
                : ctc.zero_infinity ? 0
                                    : HUGE_VAL;

    for (size_t t = 0; t < static_cast<size_t>(ctc.x[0]) && pass == Pass::backward; ++t) {
      const bool counts = is_possible && t < p.size();
      auto gradient = counts ? p[t] : std::vector<long double>(static_cast<size_t>(ctc.x[2]));
      const long double all_ways = counts ? total_at(t) : 1;
      for (size_t s = 0; s < states.size() && counts; ++s) gradient[states[s]] -= through(t, s) / all_ways;
      int64_t i = (static_cast<int64_t>(t) * ctc.x[1] + n) * ctc.x[2];
      for (const long double value : gradient)
        evaluation.blend(counts ? static_cast<double>(value) * evaluation.operands[5].value_or(n, 1) : 0,
                         evaluation.operands[6][i++]);
    }
  }
}

}  // namespace anydnn::reference
