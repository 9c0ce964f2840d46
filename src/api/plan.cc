#include "anydnn/plan.h"

#include <algorithm>
#include <cstdio>

#include "api/context_state.h"
#include "core/errors.h"
#include "core/footprint.h"
#include "core/stopwatch.h"
#include "core/text.h"
#include "ops/binding.h"
#include "ops/problem.h"
#include "planner/plan_cache.h"

namespace anydnn {
namespace {

std::span<std::byte> checked_workspace(const Choice& choice, const Workspace& given) {
  const size_t needed = choice.chosen.workspace_size;
  if (!given || needed == 0) return {};
  if (given->size() < needed || given->data() == nullptr) {
    reject("the workspace has {} bytes, but {} needs {}.", given->data() ? given->size() : 0,
           choice.chosen.name, needed);
  }
  return given->first(needed);
}

std::byte* aligned(std::byte* memory) {
  return memory + (-reinterpret_cast<uintptr_t>(memory) & (workspace_alignment - 1));
}

// A problem and a comment, so that the command can replay the line.
void log_call(const Choice& choice, const std::string& label, double seconds) {
  const std::string line =
      fmt::format("{}  # anydnn: {}, workspace {}, {}{}{}\n", to_string(choice.request.problem),
                  choice.chosen.name, format_bytes(choice.chosen.workspace_size), format_seconds(seconds),
                  label.empty() ? "" : ", ", printable(label));
  static_cast<void>(std::fputs(line.c_str(), stderr));
}

}  // namespace

struct Plan::State {
  Context context;
  std::shared_ptr<const Choice> choice;
  std::string label;
  bool has_work = false;
  Statistic* statistic = nullptr;
};

Plan::Plan(const Context& context, const Problem& problem, const PlanOptions& options) {
  Context::State& shared = context.state();
  const Stopwatch planning;
  Question question{&shared.backend, {problem, options.workspace_limit, options.math}, options.algorithm};
  question.ranking = shared.rankings.find(question.request);
  const auto choice = choose_cached(question);
  Statistic* statistic =
      shared.ledger ? &shared.ledger->open(options.label, *choice, planning.seconds()) : nullptr;
  state_ =
      std::make_shared<const State>(State{context, choice, options.label, has_output(*choice), statistic});
}

const Context& Plan::context() const { return state_->context; }
const Problem& Plan::problem() const { return state_->choice->request.problem; }
std::span<const Operand> Plan::operands() const { return state_->choice->operands; }
const Dims& Plan::output_dims() const {
  return std::ranges::find_if(operands(),
                              [](const Operand& it) { return it.is_output() && !it.dims.empty(); })
      ->dims;
}
const std::string& Plan::algorithm() const { return state_->choice->chosen.name; }
size_t Plan::workspace_size() const { return state_->choice->chosen.workspace_size; }
std::span<const Candidate> Plan::candidates() const { return state_->choice->candidates; }
std::string Plan::explain() const { return anydnn::explain(*state_->choice); }

PreparedWeights Plan::prepare(const ConstTensor& weights, const std::optional<FoldedNorm>& norm) const {
  const Context::State& shared = state_->context.state();
  const Offer& offer = state_->choice->offer;
  Queue& queue = *shared.queue;
  Call call{.queue = &queue}, folding;
  blaming(problem(), [&] {
    const auto operand = std::ranges::find(operands(), Access::prepared, &Operand::access);
    if (operand == operands().end()) reject("this plan takes no prepared weights; plan for inference.");
    Tensor& tensor = call.tensors[static_cast<size_t>(operand - operands().begin())];
    tensor = bind_tensor(*operand, weights, shared.device);
    checked_footprint(operand->name, tensor);
    check_memory(queue, operand->name, tensor);
    if (!norm) return;
    if (offer.fold == nullptr)
      fail(ErrorCode::not_supported, "no norm can be folded on {}.", to_string(shared.device));
    bind_norm(*norm, output_dims()[1], operand->dtype, folding);
  });

  PreparedWeights prepared;
  prepared.bytes_ = offer.prepared_bytes;
  if (norm) {
    prepared.norm_offset_ = offer.prepared_bytes + -offer.prepared_bytes % workspace_alignment;
    prepared.bytes_ = prepared.norm_offset_ + static_cast<size_t>(output_dims()[1]) * sizeof(ChannelNorm);
  }
  prepared.memory_ = queue.allocate(prepared.bytes_);
  prepared.format_ = std::make_shared<const std::string>(offer.prepared_format);
  call.prepared = static_cast<std::byte*>(prepared.memory_.get());
  queue.submit(offer.prepare, call);
  if (norm)
    offer.fold(folding, norm->epsilon, reinterpret_cast<ChannelNorm*>(call.prepared + prepared.norm_offset_));
  queue.synchronize();  // so that plans on other streams can use them
  return prepared;
}

void Plan::run(const Arguments& arguments, Workspace workspace) const {
  Context::State& shared = state_->context.state();
  const Choice& choice = *state_->choice;
  TileCounts tiles;
  Queue& queue = *shared.queue;
  Call call{.queue = &queue, .tiles = &tiles};

  blaming(problem(), [&] {
    const std::span<std::byte> lent = checked_workspace(choice, workspace);
    call.workspace = aligned(lent.data());
    bind_arguments(choice.operands, arguments, lent, shared.device, call);
    if (shared.device == Device::cpu) check_values(problem(), call.tensors);
    if (!choice.offer.prepare) return;
    const PreparedWeights& prepared = *arguments.prepared;
    if (prepared.format_ == nullptr) reject("the weights must come from Plan::prepare().");
    if (*prepared.format_ != choice.offer.prepared_format) {
      reject("the weights were prepared as '{}', but this plan reads '{}'; prepare them with this plan.",
             *prepared.format_, choice.offer.prepared_format);
    }
    call.prepared = static_cast<std::byte*>(prepared.memory_.get());
    queue.check_memory("the prepared filter", call.prepared);
    if (prepared.norm_offset_ > 0)
      call.norm = reinterpret_cast<ChannelNorm*>(call.prepared + prepared.norm_offset_);
  });

  std::optional<Stopwatch> stopwatch;
  if (state_->statistic != nullptr || shared.verbose) {
    queue.synchronize();  // earlier work is not this call's
    stopwatch.emplace();
  }
  if (state_->has_work) {
    std::optional<WorkspacePool::Lease> lease;
    if (call.workspace == nullptr && choice.offer.workspace_bytes > 0) {
      call.workspace = lease.emplace(shared.workspaces, choice.offer.workspace_bytes).data();
    }
    queue.submit(choice.offer.run, call);
  }
  if (!stopwatch) return;
  queue.synchronize();
  const double seconds = stopwatch->seconds();
  if (state_->statistic != nullptr) Ledger::record(*state_->statistic, choice, seconds, tiles);
  if (shared.verbose) log_call(choice, state_->label, seconds);
}

}  // namespace anydnn
