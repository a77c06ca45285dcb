#include "ir/core/kernel.hpp"

#include <algorithm>

namespace frit::ir {

bool Kernel::runs_in_order() const {
  return space.reduced_rank > 0 &&
         std::ranges::any_of(body.instructions, needs_order, &Instruction::op);
}

PerInstruction<Dependence> find_dependences(const Kernel& kernel) {
  const bool in_order = kernel.runs_in_order();
  PerInstruction<Dependence> dependences(kernel.body);
  for (Id id = 0; id < kernel.body.size(); ++id) {
    const Instruction& instruction = kernel.body[id];
    Dependence& dependence = dependences[id];
    for (const Id operand : operands_of(instruction)) {
      dependence.axes |= dependences[operand].axes;
      dependence.passes = std::max(dependence.passes, dependences[operand].passes);
    }
    const Op op = instruction.op;
    if (is_access(op) || op == Op::kPosition) {
      const std::vector<Stride>& strides = kernel.space.operands[instruction.immediate];
      for (std::size_t axis = 0; axis < strides.size(); ++axis) {
        if (strides[axis] != Stride::kZero) dependence.axes |= axis_bit(axis);
      }
    }
    // Memory changes between iterations, even where positions do not.
    if (in_order && is_access(op) && op != Op::kInput)
      dependence.axes |= axis_bit(kernel.space.kept_rank);
    if (is_reduction(op)) dependence = {kernel.space.kept_axes(), dependence.passes + 1};
  }
  return dependences;
}

}  // namespace frit::ir
