// Dead code elimination, so that formulas and schedules can emit freely what may go unused.

#include "ir/passes/passes.hpp"
#include "ir/passes/rewriter.hpp"

namespace frit::ir {

Program drop_unused(const Program& program) {
  PerInstruction<bool> used(program);
  for (Id id = program.size(); id-- > 0;) {
    if (traits(program[id].op).has_effect) used[id] = true;
    if (!used[id]) continue;
    for (const Id operand : operands_of(program[id])) used[operand] = true;
  }
  return rewrite(program, [&](Builder& builder, Id id, const Instruction& instruction) {
    return used[id] ? builder.append(instruction) : kNone;
  });
}

}  // namespace frit::ir
