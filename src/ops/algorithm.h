// The contract between the planner and the back ends.
//
// The planner sends a Request. Each algorithm answers with an Offer: a refusal, or a price and a function
// that runs the problem. The function of the winning offer later receives one Call per run.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "anydnn/plan.h"

namespace anydnn {

class Queue;

// A valid problem in normal form: every per-axis field has one value per axis.
struct Request {
  Problem problem;
  size_t workspace_limit = no_workspace_limit;
  Math math = Math::standard;

  bool operator==(const Request&) const = default;
};

// What a transform algorithm reports about its locality guard.
struct TileCounts {
  std::atomic<int64_t> all = 0;
  std::atomic<int64_t> direct = 0;
};

// One channel of a FoldedNorm: (value - mean) * gain + bias.
struct ChannelNorm {
  double mean, gain, bias;
};

inline constexpr size_t workspace_alignment = 64;

// One run's checked arguments. Each tensor is absent or has its operand's dimensions, with any strides.
// At least one output has elements; inputs may have none.
struct Call {
  std::array<Tensor, Arguments::max_operands> tensors{};
  Scalars scalars{};
  std::byte* workspace = nullptr;     // aligned to workspace_alignment, and dirty
  std::byte* prepared = nullptr;      // likewise aligned; Offer::prepare writes it and Offer::run reads it
  const ChannelNorm* norm = nullptr;  // from Offer::fold, if the weights have one
  Queue* queue = nullptr;
  Executor* executor = nullptr;  // on the CPU
  TileCounts* tiles = nullptr;

  // For `const auto& [x, w, bias, y] = call.operands<4>();`
  template <size_t count>
  auto operands() const {
    return [&]<size_t... i>(std::index_sequence<i...>) {
      return std::tie(tensors[i]...);
    }(std::make_index_sequence<count>());
  }
};

// Everything in an offer follows from the request and the device, never from the number of threads.
struct Offer {
  std::string_view name{};  // filled in by the back end's list
  std::string declined{};
  std::string detail{};
  double seconds = 0;  // estimated, on Backend::estimated_on()
  // At most the request's limit, less the workspace_alignment that the plan adds to align it.
  // An algorithm that cannot shrink may exceed the limit; the planner then declines for it.
  size_t workspace_bytes = 0;
  std::function<void(const Call&)> run{};

  // For problems with an Access::prepared operand, which is the only tensor that `prepare` is given.
  size_t prepared_bytes = 0;
  std::string prepared_format{};  // equal for offers that can read each other's prepared weights
  std::function<void(const Call&)> prepare{};
  // Is given a FoldedNorm's four tensors. Null if the algorithm cannot apply one.
  void (*fold)(const Call& call, double epsilon, ChannelNorm* norm) = nullptr;
};

// A line in a back end's list. `Hardware` is what its cost models know about the device.
template <class Hardware>
struct AlgorithmOn {
  std::string_view name;
  Offer (*offer)(const Request&, const Hardware&);
};

template <class Hardware>
std::vector<Offer> collect_offers(std::span<const AlgorithmOn<Hardware>> list, const Request& request,
                                  const Hardware& hardware) {
  std::vector<Offer> offers;
  offers.reserve(list.size());
  for (const auto& algorithm : list)
    offers.emplace_back(algorithm.offer(request, hardware)).name = algorithm.name;
  return offers;
}

// The bytes that an offer may ask for under the request's limit.
inline size_t workspace_budget(const Request& request) {
  return request.workspace_limit > workspace_alignment ? request.workspace_limit - workspace_alignment : 0;
}

template <class... Values>
Offer decline(fmt::format_string<Values...> reason, Values&&... values) {
  return {.declined = fmt::format(reason, std::forward<Values>(values)...)};
}

}  // namespace anydnn
