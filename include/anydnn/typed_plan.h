// Plans whose calls take named arguments, and one-call functions on top of them.
// Each takes any operation that has the pass: Conv, Norm, Pool and so on.
#pragma once

#include "anydnn/context.h"
#include "anydnn/plan.h"

namespace anydnn {

// `Args` is one of an operation's structs, such as Conv::Forward.
template <class Args>
class PlanFor : public Plan {
 public:
  using Plan::Plan;

  void run(const Args& args, Workspace workspace = {}) const { Plan::run(args.arguments(), workspace); }
};

template <class Op>
PlanFor<typename Op::Forward> plan_forward(const Context& context, const Op& op,
                                           const PlanOptions& options = {}) {
  return {context, {op, Pass::forward}, options};
}

template <class Op>
PlanFor<typename Op::Inference> plan_inference(const Context& context, const Op& op,
                                               const PlanOptions& options = {}) {
  return {context, {op, Pass::inference}, options};
}

template <class Op>
PlanFor<typename Op::Backward> plan_backward(const Context& context, const Op& op,
                                             const PlanOptions& options = {}) {
  return {context, {op, Pass::backward}, options};
}

template <class Op>
PlanFor<typename Op::BackwardData> plan_backward_data(const Context& context, const Op& op,
                                                      const PlanOptions& options = {}) {
  return {context, {op, Pass::backward_data}, options};
}

template <class Op>
PlanFor<typename Op::BackwardFilter> plan_backward_filter(const Context& context, const Op& op,
                                                          const PlanOptions& options = {}) {
  return {context, {op, Pass::backward_filter}, options};
}

template <class Op>
PlanFor<typename Op::BackwardBias> plan_backward_bias(const Context& context, const Op& op,
                                                      const PlanOptions& options = {}) {
  return {context, {op, Pass::backward_bias}, options};
}

template <class Op>
PlanFor<typename Op::BackwardParameters> plan_backward_parameters(const Context& context, const Op& op,
                                                                  const PlanOptions& options = {}) {
  return {context, {op, Pass::backward_parameters}, options};
}

template <class Op>
PlanFor<typename Op::Statistics> plan_statistics(const Context& context, const Op& op,
                                                 const PlanOptions& options = {}) {
  return {context, {op, Pass::statistics}, options};
}

template <class Op>
PlanFor<typename Op::Merge> plan_merge(const Context& context, const Op& op,
                                       const PlanOptions& options = {}) {
  return {context, {op, Pass::merge}, options};
}

// Plan and run in one call. The plan cache makes a repeated problem cheap.

template <class Op>
void run_forward(const Context& context, const Op& op, const typename Op::Forward& args,
                 const PlanOptions& options = {}) {
  plan_forward(context, op, options).run(args);
}

template <class Op>
void run_inference(const Context& context, const Op& op, const typename Op::Inference& args,
                   const PlanOptions& options = {}) {
  plan_inference(context, op, options).run(args);
}

template <class Op>
void run_backward(const Context& context, const Op& op, const typename Op::Backward& args,
                  const PlanOptions& options = {}) {
  plan_backward(context, op, options).run(args);
}

template <class Op>
void run_backward_data(const Context& context, const Op& op, const typename Op::BackwardData& args,
                       const PlanOptions& options = {}) {
  plan_backward_data(context, op, options).run(args);
}

template <class Op>
void run_backward_filter(const Context& context, const Op& op, const typename Op::BackwardFilter& args,
                         const PlanOptions& options = {}) {
  plan_backward_filter(context, op, options).run(args);
}

template <class Op>
void run_backward_bias(const Context& context, const Op& op, const typename Op::BackwardBias& args,
                       const PlanOptions& options = {}) {
  plan_backward_bias(context, op, options).run(args);
}

template <class Op>
void run_backward_parameters(const Context& context, const Op& op,
                             const typename Op::BackwardParameters& args, const PlanOptions& options = {}) {
  plan_backward_parameters(context, op, options).run(args);
}

template <class Op>
void run_statistics(const Context& context, const Op& op, const typename Op::Statistics& args,
                    const PlanOptions& options = {}) {
  plan_statistics(context, op, options).run(args);
}

template <class Op>
void run_merge(const Context& context, const Op& op, const typename Op::Merge& args,
               const PlanOptions& options = {}) {
  plan_merge(context, op, options).run(args);
}

}  // namespace anydnn
