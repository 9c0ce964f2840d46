#include "check/workload.h"

#include "check/values.h"

namespace anydnn::check {
namespace {

Array host_array(const Operand& operand) {
  return {Context(Device::cpu), operand.dims, operand.layout, operand.dtype};
}

}  // namespace

Workload::Workload(const Context& context, const Plan& plan, const reference::Evaluation& inputs)
    : context_(context), plan_(plan), arrays_(inputs.operands.size()), arguments_{.scalars = inputs.scalars} {
  for (size_t i = 0; i < arrays_.size(); ++i) {
    if (!inputs.operands[i].present()) continue;
    const Operand& operand = plan.operands()[i];
    const Array staged = host_array(operand);
    write_values(inputs.operands[i], staged);
    arrays_[i] = Array(context, operand.dims, operand.layout, operand.dtype);
    copy(context, staged, arrays_[i]);
    if (operand.access == Access::prepared) {
      prepared_ = plan.prepare(arrays_[i]);
      arguments_.prepared = &prepared_;
    } else {
      arguments_.tensors[i] = ConstTensor(arrays_[i]);
    }
  }
}

std::vector<reference::Values> Workload::outputs() const {
  std::vector<reference::Values> values(arrays_.size());
  for (size_t i = 0; i < arrays_.size(); ++i) {
    const Operand& operand = plan_.operands()[i];
    if (!operand.is_output() || !arrays_[i].present()) continue;
    const Array staged = host_array(operand);
    copy(context_, arrays_[i], staged);
    values[i] = read_values(staged);
  }
  return values;
}

}  // namespace anydnn::check
