// Formulas and schedules may emit freely what turns out not to be needed; this pass removes it, so
// that the interpreter does not run it and the compiler does not read it.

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
